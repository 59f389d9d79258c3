"""From one column of labels to a factor's values. Labels are indices, real numbers or names."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rpmgen.errors import UserError
from rpmgen.factors import Factor

MAX_SHOWN_VALUES = 12
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
COMMA_BEFORE_THREE_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
NOT_A_VALUE = {"nan", "inf", "-inf", "na", "n/a", "#n/a", "null"}


class _DoubtfulError(Exception):
    """A label, and what is wrong with it."""


def factor_values(
    column: np.ndarray, factor: Factor, origin: str, place: Callable[[int], str]
) -> tuple[np.ndarray, Factor]:
    """Each row's value, and the factor with any names that were found. `place` says where a row is, for messages."""
    where = f"'{factor.name}' in {origin}"
    is_text_object = column.dtype.kind == "O" and isinstance(column[0], bytes)
    if column.dtype.kind not in "biufSUT" and not is_text_object:
        raise UserError(f"{where} has the type {column.dtype}. Save labels as numbers or text.")
    distinct, codes = np.unique(column, return_inverse=True)
    texts = [_text(label) for label in distinct]
    try:
        keys = _sort_keys(texts, factor)
    except _DoubtfulError as doubt:
        text, reason = doubt.args
        row = int(np.argmax(codes == texts.index(text)))
        raise UserError(f"{where} is {text!r} at {place(row)}, {reason}.") from None

    ranks = _ranks(texts if keys is None else keys)
    spelled = [texts[first] for first in np.unique(ranks, return_index=True)[1]]
    if len(spelled) != factor.size:
        shown = ", ".join(spelled[:MAX_SHOWN_VALUES]) + (", ..." if len(spelled) > MAX_SHOWN_VALUES else "")
        raise UserError(
            f"{where} has {len(spelled):,} values ({shown}), but the catalog says size = {factor.size}. Correct the "
            "labels, the size or the order of the factors. To let it vary freely, leave it out of the catalog."
        )
    return ranks[codes], replace(factor, value_names=tuple(spelled)) if keys is None else factor


def _sort_keys(texts: list[str], factor: Factor) -> Sequence[float] | None:
    """What puts the distinct labels in order. None where they are names that may simply be sorted."""
    names = [_text(name) for name in factor.value_names]
    if set(texts) <= set(names):
        return [names.index(text) for text in texts]
    words = [text for text in texts if not NUMBER.fullmatch(_with_point(text))]
    if not words:
        return _numbers(texts)
    if absent := [text for text in texts if text.casefold() in NOT_A_VALUE]:
        raise _DoubtfulError(absent[0], "which stands for no value. Fill it in, or list it under the factor's `names`")
    if names:
        stranger = next(text for text in texts if text not in names)
        raise _DoubtfulError(stranger, f"which is not one of its `names` in the catalog: {', '.join(names)}")
    if factor.ordered or len(factor.keep) < factor.size:
        raise _DoubtfulError(
            words[0], "not a plain number. Correct it, or list the values in order under the factor's `names`"
        )
    return None


def _numbers(texts: list[str]) -> list[float]:
    """A comma is a decimal comma, unless it may as well separate thousands and that would give another order."""
    as_decimals = [float(_with_point(text)) for text in texts]
    with_comma = [text for text in texts if "," in text]
    if with_comma and all(COMMA_BEFORE_THREE_DIGITS.fullmatch(text) for text in with_comma):
        as_thousands = [float(_with_point(text.replace(",", ""))) for text in texts]
        if not np.array_equal(_ranks(as_decimals), _ranks(as_thousands)):
            reason = "which may be a decimal or thousands. Write it with a point or with no comma"
            raise _DoubtfulError(with_comma[0], reason)
    return as_decimals


def _text(label: object) -> str:
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    return unicodedata.normalize("NFC", text).strip()


def _with_point(text: str) -> str:
    return text.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def _ranks(keys: Sequence[float] | Sequence[str]) -> np.ndarray:
    return np.unique(np.array(keys), return_inverse=True)[1]
