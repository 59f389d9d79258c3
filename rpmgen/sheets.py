"""Sheets: puzzles drawn so that a person can solve them."""

import math
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from rpmgen.destination import SIGNATURE, FileDestination
from rpmgen.errors import UserError, require_between
from rpmgen.family import family_of
from rpmgen.puzzles import CONTEXT_PANELS, SIDE, choice_letter, puzzle_id
from rpmgen.store.reader import Store, as_store

MAX_PUZZLES = 100
PUZZLES_ACROSS = 3

# In pixels. A smaller panel is enlarged by a whole number, which keeps it sharp.
MIN_PANEL_SIDE = 96
MAX_PANEL_SIDE = 320
MIN_CELL_WIDTH = 40
GAP = 12
# Heavier than any line inside a panel, such as RAVEN's between two components.
FRAME_WIDTH = 2
MARGIN = 20
LETTER_SIZE = 22
LETTER_ROW = 34
LETTER_GAP = 8
QUESTION_MARK_SIZE = 40
CAPTION_SIZE = 15
CAPTION_ROW = 20
MARK_WIDTH = 5

INK = "#202020"
FRAME = "#505050"
BLANK = "#f0f0f0"
RIGHT = "#009e73"

Corner = tuple[int, int]


class _Layout:
    """Where one puzzle's panels go, and the frames and letters that every puzzle of that shape shares."""

    def __init__(self, panel_shape: tuple[int, ...], choice_count: int) -> None:
        height, width, channels = panel_shape
        longest = max(height, width)
        self.zoom = math.ceil(MIN_PANEL_SIDE / longest) if longest <= MAX_PANEL_SIDE else MAX_PANEL_SIDE / longest
        self.width = max(1, round(width * self.zoom))
        self.height = max(1, round(height * self.zoom))
        self._step = max(self.width, MIN_CELL_WIDTH) + GAP
        across = SIDE if choice_count % SIDE == 0 or choice_count < SIDE else SIDE + 1
        self._sheet_width = 2 * MARGIN + across * self._step - GAP
        self._divider = MARGIN + SIDE * (self.height + GAP) - GAP + MARGIN
        self.cells = self._rows(SIDE * SIDE, SIDE, MARGIN, self.height + GAP)
        # A letter stands above its choice, and nearer to it than to the row before.
        choice_row = LETTER_ROW + self.height + GAP
        self.choices = self._rows(choice_count, across, self._divider + LETTER_GAP + LETTER_ROW, choice_row)
        self.background = np.atleast_3d(np.asarray(self._draw_background("L" if channels == 1 else "RGB")))

    def box(self, corner: Corner, border: int) -> tuple[int, int, int, int]:
        left, top = corner
        return left - border, top - border, left + self.width + border - 1, top + self.height + border - 1

    def fitted(self, panel: np.ndarray) -> np.ndarray:
        if self.zoom >= 1:
            return panel.repeat(int(self.zoom), axis=1).repeat(int(self.zoom), axis=0)
        return np.atleast_3d(np.asarray(picture(panel).resize((self.width, self.height), Image.Resampling.BOX)))

    def _rows(self, count: int, across: int, top: int, row_height: int) -> list[Corner]:
        """The top left corners of panels in centred rows."""
        left = (self._sheet_width - (across - 1) * self._step - self.width) // 2
        return [(left + index % across * self._step, top + index // across * row_height) for index in range(count)]

    def _draw_background(self, mode: str) -> Image.Image:
        bottom = self.choices[-1][1] + self.height + MARGIN
        image = Image.new(mode, (self._sheet_width, bottom), "white")
        pen = ImageDraw.Draw(image)
        for corner in self.cells + self.choices:
            pen.rectangle(self.box(corner, FRAME_WIDTH), BLANK, FRAME, FRAME_WIDTH)
        left, top = self.cells[-1]
        centre = (left + self.width / 2, top + self.height / 2)
        pen.text(centre, "?", INK, ImageFont.load_default(min(QUESTION_MARK_SIZE, max(self.height, GAP))), "mm")
        pen.line((MARGIN, self._divider, self._sheet_width - MARGIN, self._divider), INK, FRAME_WIDTH)
        font = ImageFont.load_default(LETTER_SIZE)
        for index, (left, top) in enumerate(self.choices):
            pen.text((left + self.width / 2, top - LETTER_GAP), choice_letter(index), INK, font, "ms")
        return image


_layout = lru_cache(maxsize=8)(_Layout)


def sheet_pixels(panels: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """One puzzle's matrix and lettered choices, from its panels alone, so that it can give nothing away.

    The panels and the result are uint8 (H, W, C).
    """
    layout = _layout(panels[0].shape, len(panels) - CONTEXT_PANELS)
    sheet = layout.background.copy()
    for (left, top), panel in zip(layout.cells[:CONTEXT_PANELS] + layout.choices, panels, strict=True):
        sheet[top : top + layout.height, left : left + layout.width] = layout.fitted(panel)
    return sheet


def draw_sheet(
    store: Store | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    split: str | None = None,
    start: int = 0,
    count: int = 6,
    answers: bool = False,
) -> Image.Image:
    """Draw several puzzles side by side, each under its id.

    Args:
        out: Also save the picture here. An earlier sheet is replaced, and any other file never is.
        split: By default `test`, or else the store's first.
        start, count: The number of the first puzzle, from 0, and how many to draw.
        answers: Mark each answer, and name the rules.
    """
    store = as_store(store)
    split = split or ("test" if "test" in store.manifest.splits else next(iter(store.manifest.splits)))
    require_between("count", count, 1, MAX_PUZZLES)
    require_between("start", start, 0, store.count(split) - 1)
    if out is not None and Image.registered_extensions().get(Path(out).suffix.lower()) not in Image.SAVE:
        raise UserError(f"Cannot tell a picture format from the name {out}. End it with .png.")
    destination = None if out is None else FileDestination(out, "a sheet")
    puzzles = store.puzzles(split, start, start + count)
    rules = family_of(store).describe_rules(puzzles) if answers else [[] for _ in range(len(puzzles))]
    cards = []
    for index, panels in enumerate(store.take("panels", puzzles.panels)):
        answer = int(puzzles.answer[index]) if answers else None
        cards.append(_card(panels, puzzle_id(split, start + index), answer, rules[index]))
    sheet = _side_by_side(cards)
    if destination is not None:
        with destination.writing() as temporary:
            save_signed(sheet, temporary)
    return sheet


def save_signed(image: Image.Image, file: Path) -> None:
    """Save in the format that the suffix names, marked as ours so that a later command may replace it."""
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", SIGNATURE)
    # Each format reads its own keyword: PNG, then JPEG and GIF, TIFF, PDF, and WebP.
    image.save(file, pnginfo=text, comment=SIGNATURE, software=SIGNATURE, producer=SIGNATURE, xmp=SIGNATURE.encode())


def picture(panel: np.ndarray) -> Image.Image:
    """A uint8 (H, W, C) panel as an image."""
    return Image.fromarray(panel[..., 0] if panel.shape[-1] == 1 else panel)


def _card(panels: np.ndarray, title: str, answer: int | None, rules: list[str]) -> Image.Image:
    """A puzzle's sheet with a title above it, and perhaps its solution."""
    sheet = picture(sheet_pixels(panels)).convert("RGB")
    caption = rules
    if answer is not None:
        layout = _layout(panels[0].shape, len(panels) - CONTEXT_PANELS)
        ImageDraw.Draw(sheet).rectangle(layout.box(layout.choices[answer], MARK_WIDTH), None, RIGHT, MARK_WIDTH)
        caption = [f"Answer: {choice_letter(answer)}", *rules]
    caption_top = CAPTION_ROW + sheet.height
    card = Image.new("RGB", (sheet.width, caption_top + (len(caption) + 1) * CAPTION_ROW), "white")
    card.paste(sheet, (0, CAPTION_ROW))
    pen = ImageDraw.Draw(card)
    font = ImageFont.load_default(CAPTION_SIZE)
    pen.text((card.width / 2, CAPTION_ROW), title, INK, font, "mm")
    for line, text in enumerate(caption):
        pen.text((MARGIN, caption_top + line * CAPTION_ROW), text, INK, font, "lm")
    return card


def _side_by_side(cards: list[Image.Image]) -> Image.Image:
    width = cards[0].width
    height = max(card.height for card in cards)
    across = min(PUZZLES_ACROSS, len(cards))
    sheet = Image.new("RGB", (across * width, math.ceil(len(cards) / across) * height), "white")
    for index, card in enumerate(cards):
        sheet.paste(card, (index % across * width, index // across * height))
    return sheet
