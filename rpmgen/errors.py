"""Failures that a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """The message names the cause and the fix; the commands print it with no traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not one of `known`."""
    names = list(known)
    hint = "".join(f" Did you mean '{match}'?" for match in get_close_matches(name, names, n=1))
    return UserError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(names)}.")
