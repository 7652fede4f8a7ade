"""What the journal and the log keep of a value: its start, with credentials masked."""

import json
import re
from itertools import islice
from typing import Any

from oxwatch.limits import RESULT_CHARACTERS
from oxwatch.supervisor.records import Json, Result

MASK = "***"

_SECRET_WORDS = (
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "api_key",
    "api-key",
    "apikey",
    "access_key",
    "private_key",
    "privatekey",
    "credential",
    "authorization",
)
_SECRET = "|".join(_SECRET_WORDS)
_SECRET_KEY = re.compile(rf"(?:{_SECRET}|cookie)s?(?:_?key)?$", re.IGNORECASE)
_TOKEN_PREFIXES = (
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "npm_",
    "pypi-",
    "hf_",
    "oxw_",
    "AIza",
    "eyJ",
)

# A pattern runs only on text that holds one of its words. What its group matches stays.
_PATTERNS = [
    (("private key",), r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----).*?(?=-----END|\Z)"),
    (("://",), r"(://)(?:[^\s/@:]{0,200}:[^\s/]{1,500}|[^\s/@:]{20,500})(?=@)"),
    (("bearer ", "basic "), r"((?:[Bb]earer|(?i:authorization)\W{1,4}Basic) )[\w.~+/=-]{8,}"),
    (tuple(map(str.lower, _TOKEN_PREFIXES)), rf"\b({'|'.join(_TOKEN_PREFIXES)})[\w.-]{{16,}}"),
    (("akia", "asia"), r"\b(A[KS]IA)[A-Z0-9]{16}\b"),
    (
        _SECRET_WORDS,
        rf"(?i)((?:{_SECRET})(?:_?key)?(?:[\"']? ?[:=] ?[\"'](?=[^\s\"']{{4}})|=(?!=)|: (?=\S*\d)))"
        r"[^\s\"'&,;()]{4,}",
    ),
]
_COMPILED = [(words, re.compile(pattern)) for words, pattern in _PATTERNS]
_SHORT = 200
_DEEPEST = 32


def mask(text: str) -> str:
    if len(text) < 10:
        return text
    lowered = text.lower()
    for words, pattern in _COMPILED:
        if any(map(lowered.__contains__, words)):
            text = pattern.sub(rf"\1{MASK}", text)
    return text


class Excerpt:
    """Copies values until its room is spent. After that, objects keep their keys and their short values."""

    def __init__(self, characters: float) -> None:
        self._room = characters
        self._floor = -characters
        self.cut = False

    def of(self, value: Any, depth: int = 0) -> Any:
        self._room -= 4
        if isinstance(value, str):
            return self._text(value)
        if not isinstance(value, dict | list):
            return value
        if depth > _DEEPEST:
            self.cut = True
            return "[… nested too deeply]"
        if isinstance(value, list):
            items = []
            for item in value:
                if self._room <= 0:
                    self.cut = True
                    break
                items.append(self.of(item, depth + 1))
            # A list of records stays one, for whoever draws it; `cut` tells of those.
            if (missing := len(value) - len(items)) and isinstance(value[0], str):
                items.append(f"[… {missing:,} more items]")
            return items
        members: Json = {}
        for key, item in value.items():
            if self._room <= self._floor:
                self.cut = True
                members["…"] = f"{len(value) - len(members):,} more keys"
                break
            secret = isinstance(item, str) and _SECRET_KEY.search(key[-30:])
            self._room -= min(len(key), _SHORT)
            members[key[:_SHORT]] = MASK if secret else self.of(item, depth + 1)
        return members

    def _text(self, text: str) -> str:
        keep = int(min(len(text), max(self._room, _SHORT)))
        self._room -= keep
        if keep == len(text):
            return mask(text)
        self.cut = True
        # Masked past the cut, so that a credential which straddles it is still recognised.
        return f"{mask(text[: keep + 1000])[:keep]}[… {len(text) - keep:,} more characters]"


def masked(value: Any) -> Any:
    """Whole."""
    return Excerpt(float("inf")).of(value)


def texts_of(result: Json) -> list[str]:
    content = result.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    return [str(block.get("text", f"[{block.get('type')}]")) for block in islice(blocks, 100)]


def summarise(result: Json) -> Result:
    """Of an MCP tool result."""
    structured, texts = result.get("structuredContent"), texts_of(result)
    if structured is not None and texts and _repeats(texts[0], structured):
        del texts[0]
    excerpt = Excerpt(RESULT_CHARACTERS)
    return Result(excerpt.of(structured), excerpt.of("\n".join(texts)), excerpt.cut)


def _repeats(text: str, structured: Any) -> bool:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = text
    return structured in (parsed, {"result": parsed})
