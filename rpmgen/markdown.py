"""Putting a user's text, such as a catalog's names, into Markdown."""

import re

# An underscore inside a word, as in test_fair, means nothing to Markdown.
SPECIALS = re.compile(r"[\\`*\[\]<>|#$&~]|(?<![^\W_])_|_(?![^\W_])")


def escaped(text: str) -> str:
    """`text` on one line, and with no meaning in Markdown."""
    return SPECIALS.sub(r"\\\g<0>", " ".join(text.split()))
