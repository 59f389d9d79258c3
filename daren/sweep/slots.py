"""How many runs go at once on this machine, and on which devices."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import loky
import torch

from daren.data.placement import CARD_SHARE
from daren.hardware import CPU, card_names
from daren.memory import GB, card_bytes, default_memory_gb, free_bytes

log = logging.getLogger(__name__)

# One run of these small networks leaves most of a card idle.
MAX_RUNS_PER_CARD = 4
# What a run takes besides its pictures, on the host and on a card: torch, the model and its activations.
WORKING_BYTES = 2 * GB


@dataclass(frozen=True)
class Slot:
    """A place for one run at a time."""

    device: str | None
    threads: int | None


def choose_slots(device: str | None, picture_bytes: int, workers: int | None, job_count: int) -> list[Slot]:
    """By default one for each core, or a few for each card, as far as memory allows. It opens no CUDA context.

    `picture_bytes` is the size of the largest array that a run may keep in memory.
    """
    cards = card_names(device)
    room = {card: _runs_on_card(card, picture_bytes) for card in cards}
    # Every card gets a first run before any gets a second.
    devices = [card for turn in range(MAX_RUNS_PER_CARD) for card in cards if turn < room[card]]
    if workers is None:
        wanted = min(len(devices), loky.cpu_count()) if cards else torch.get_num_threads()
        workers = _as_host_memory_allows(min(wanted, job_count), cards, picture_bytes)
    count = min(workers, job_count)
    threads = max(1, torch.get_num_threads() // count)
    return [Slot(name, threads) for name in islice(cycle(devices or ["cpu"]), count)]


def _fits_card(card: str, picture_bytes: int) -> bool:
    return picture_bytes < CARD_SHARE * card_bytes(card)


def _runs_on_card(card: str, picture_bytes: int) -> int:
    """Pictures that are too large for the card stay on the host, and take none of its memory."""
    each = WORKING_BYTES + (picture_bytes if _fits_card(card, picture_bytes) else 0)
    return max(1, int(card_bytes(card) // each))


def _as_host_memory_allows(wanted: int, cards: Sequence[str], picture_bytes: int) -> int:
    on_cards = cards and all(_fits_card(card, picture_bytes) for card in cards)
    each = WORKING_BYTES + (0 if on_cards else min(picture_bytes, default_memory_gb() * GB))
    allowed = max(1, int(free_bytes(CPU) // each))
    if allowed < wanted:
        log.info(f"Memory allows {allowed} at once, and not {wanted}: a run may take {each / GB:.1f} GB.")
    return min(wanted, allowed)
