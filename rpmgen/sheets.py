"""Contact sheets: puzzles drawn so that a person can solve them."""

import math
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from rpmgen.destination import SIGNATURE, FileDestination
from rpmgen.errors import UserError
from rpmgen.family import Family, family_of
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles
from rpmgen.store.reader import Store, as_store

MAX_PUZZLES = 100
SHEET_COLUMNS = 3
MIN_PANEL_WIDTH, MAX_PANEL_WIDTH = 96, 192
GAP, MARGIN, LINE = 6, 22, 20
INK, FRAME, RIGHT = "#202020", "#909090", "#009e73"


def draw_sheet(
    store: Store | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    split: str | None = None,
    start: int = 0,
    count: int = 6,
    answers: bool = False,
) -> Image.Image:
    """Draw `count` puzzles of a split (by default `test`), and save the picture if `out` is given."""
    store = as_store(store)
    split = split or ("test" if "test" in store.manifest.splits else next(iter(store.manifest.splits)))
    if not 1 <= count <= MAX_PUZZLES:
        raise UserError(f"--count must be between 1 and {MAX_PUZZLES}, not {count}.")
    if not 0 <= start < store.count(split):
        raise UserError(f"--start must be between 0 and {store.count(split) - 1}, the last puzzle of {split}.")
    if out is not None and Image.registered_extensions().get(Path(out).suffix.lower()) not in Image.SAVE:
        raise UserError(f"Cannot tell a picture format from the name {out}. End it with .png.")
    destination = None if out is None else FileDestination(out, "a sheet")
    puzzles = store.puzzles(split, start, start + count)
    captions = family_of(store).describe_rules(puzzles) if answers else [[] for _ in range(len(puzzles))]
    cards = [
        _card(pixels, f"{split} {start + index}", int(puzzles.answer[index]) if answers else None, captions[index])
        for index, pixels in enumerate(store.take("panels", puzzles.panels))
    ]
    width, height, columns = cards[0].width, max(card.height for card in cards), min(SHEET_COLUMNS, len(cards))
    sheet = Image.new("RGB", (columns * width, math.ceil(len(cards) / columns) * height), "white")
    for index, card in enumerate(cards):
        sheet.paste(card, (index % columns * width, index // columns * height))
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


def describe_rules(family: Family, puzzles: Puzzles) -> list[list[str]]:
    """For each puzzle, a line for each of its rules."""
    return family.describe_rules(puzzles)


def picture(panel: np.ndarray) -> Image.Image:
    """A uint8 (H, W, C) panel as an image."""
    return Image.fromarray(panel[..., 0] if panel.shape[-1] == 1 else panel)


def _card(panels: np.ndarray, title: str, answer: int | None, caption: list[str]) -> Image.Image:
    _, height, width, _ = panels.shape
    longest = max(height, width)
    zoom = math.ceil(MIN_PANEL_WIDTH / longest) if longest <= MAX_PANEL_WIDTH else MAX_PANEL_WIDTH / longest
    width, height = max(1, round(width * zoom)), max(1, round(height * zoom))
    choice_count = len(panels) - CONTEXT_PANELS
    columns = 3 if choice_count % 3 == 0 or choice_count < 6 else 4
    choices_top = MARGIN + LINE + 3 * (height + GAP) + MARGIN
    caption_top = choices_top + math.ceil(choice_count / columns) * (height + GAP + LINE)
    size = (2 * MARGIN + columns * (width + GAP) - GAP, caption_top + len(caption) * LINE + MARGIN)
    card = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(card), ImageFont.load_default(15)

    def place(panel: np.ndarray | None, left: int, top: int, colour: str = FRAME, thickness: int = 1) -> None:
        pen.rectangle(
            (left - thickness, top - thickness, left + width + thickness - 1, top + height + thickness - 1), colour
        )
        if panel is None:
            pen.rectangle((left, top, left + width - 1, top + height - 1), "#f0f0f0")
            pen.text((left + width / 2, top + height / 2), "?", INK, ImageFont.load_default(40), anchor="mm")
        else:
            resampling = Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX
            card.paste(picture(panel).resize((width, height), resampling), (left, top))

    indent = MARGIN + (columns - 3) * (width + GAP) // 2
    pen.text((indent, MARGIN - 2), title, INK, font)
    for cell, panel in enumerate([*panels[:CONTEXT_PANELS], None]):
        place(panel, indent + cell % 3 * (width + GAP), MARGIN + LINE + cell // 3 * (height + GAP))
    for choice, panel in enumerate(panels[CONTEXT_PANELS:]):
        left, top = MARGIN + choice % columns * (width + GAP), choices_top + choice // columns * (height + GAP + LINE)
        place(panel, left, top, *((RIGHT, 4) if choice == answer else (FRAME, 1)))
        label = f"{choice + 1} (answer)" if choice == answer else str(choice + 1)
        pen.text((left + width / 2, top + height + 6), label, RIGHT if choice == answer else INK, font, anchor="mt")
    for index, text in enumerate(caption):
        pen.text((MARGIN, caption_top + index * LINE), text, INK, font)
    return card
