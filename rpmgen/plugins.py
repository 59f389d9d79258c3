"""Finding a built-in by its name, or a user's own as `module:name`."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from rpmgen.errors import UserError, unknown


def look_up(kind: str, name: str, built_in: Mapping[str, Any], base: type | None = None) -> Any:
    """A user's own must be a subclass of `base`, where one is given."""
    if name in built_in:
        return built_in[name]
    if ":" not in name:
        raise unknown(kind, name, [*built_in, "MODULE:NAME"])
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot load the {kind} '{name}': {error}. Write it as MODULE:NAME, with MODULE.py in the current "
            "folder or on PYTHONPATH."
        ) from None
    if base is not None and not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"The {kind} '{name}' must be a subclass of {base.__module__}.{base.__name__}.")
    return found
