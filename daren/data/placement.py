"""Where a loader keeps its pictures."""

from enum import Enum

# Of the memory that is free on a card, pictures may take this much. The rest is for the model and its activations.
CARD_SHARE = 0.4


class Placement(Enum):
    CARD = "on the GPU"
    HOST = "in host memory"
    DISK = "streamed from disk"


def place(
    picture_bytes: int, index_bytes: int, *, budget_bytes: float, budget_binds_card: bool, free_card_bytes: int
) -> Placement:
    """The fastest place that has room. `free_card_bytes` is 0 where there is no card.

    The default budget describes the host, so it says nothing about a card. One that the user set binds both.
    """
    fits_budget = picture_bytes <= budget_bytes
    fits_card = picture_bytes + index_bytes < CARD_SHARE * free_card_bytes
    if fits_card and (fits_budget or not budget_binds_card):
        return Placement.CARD
    return Placement.HOST if fits_budget else Placement.DISK
