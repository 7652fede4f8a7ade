"""Keep text from agents, repositories and reports from acting on a terminal."""

import re

# C0 and C1 controls, bidi and invisible format controls, line separators, and lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
)


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def literal(text: str) -> str:
    """One line, with every control character (newline included) spelled as an escape."""
    return _UNSAFE.sub(_escape, text)


def literal_block(text: str) -> str:
    """Like `literal`, but lines and tabs stay what they are."""
    return _UNSAFE.sub(lambda m: m[0] if m[0] in "\n\t" else _escape(m), text.replace("\r\n", "\n"))


def literal_json(encoded: str) -> str:
    """The same JSON value, safe to print: JSON encoders leave C1 and bidi controls raw."""
    return _UNSAFE.sub(lambda m: f"\\u{ord(m[0]):04x}", encoded)


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 commit`, `2 commits`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
