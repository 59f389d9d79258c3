"""A part declares its settings as a frozen dataclass beside it. These are the bounded types, and their conversion."""

from functools import cache
from typing import Annotated, Any, ClassVar, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from rpmgen.errors import UserError

MAX_STEPS = 10**9

Size = Annotated[int, Meta(ge=1, le=65_536)]
Count = Annotated[int, Meta(ge=0, le=MAX_STEPS)]
Weight = Annotated[float, Meta(ge=0, le=1e12)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, lt=1)]


@cache
def declared(settings: type) -> dict[str, Any]:
    """Each field's type, by its key. A class with `prefix = "options."` has its keys under that name."""
    prefix = getattr(settings, "prefix", "")
    hints = get_type_hints(settings, include_extras=True)
    return {prefix + name: kind for name, kind in hints.items() if get_origin(kind) is not ClassVar}


def field_name(key: str) -> str:
    return key.rpartition(".")[2]


def converted(key: str, value: object, kind: Any) -> Any:
    """`value` as a `kind`. It may be text, as `--set` gives it, where "none" stands for None."""
    absent = isinstance(value, str) and value.lower() == "none" and kind is not str
    try:
        return msgspec.convert(None if absent else value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"Cannot set {key} to {value!r}: {error}.") from None


def converted_option(key: str, value: object, current: object) -> Any:
    """An option that no class declares keeps the type that it has. A new one is read as JSON, or else stays text."""
    if current is not None:
        return converted(key, value, type(current))
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except msgspec.DecodeError:
        return value
