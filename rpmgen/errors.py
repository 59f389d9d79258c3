"""Failures that a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A failure whose message names the cause and the fix. The commands print it with no traceback.

    A message names a Python argument in backticks with an equals sign, as in "`choice_count=` must be at least 2" or
    "pass `overwrite=True`". The commands show their own flags there: "--choice-count", "--overwrite".
    """


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not one of `known`."""
    names = list(known)
    hint = "".join(f" Did you mean '{match}'?" for match in get_close_matches(name, names, n=1))
    return UserError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(names)}.")


def require_positive(argument: str, value: int | None) -> None:
    """Refuse a count below 1 for the Python argument of that name. None stands for its default."""
    if value is not None and value < 1:
        raise UserError(f"`{argument}=` must be at least 1, not {value}.")


def require_between(argument: str, value: int, lowest: int, highest: int) -> None:
    """Refuse a value of the Python argument of that name which is outside its inclusive range."""
    if not lowest <= value <= highest:
        raise UserError(f"`{argument}=` must be between {lowest:,} and {highest:,}, not {value:,}.")
