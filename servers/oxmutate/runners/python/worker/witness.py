"""Tell, in a run with no mutant, whether a mutant would have given an expression another value.

Both forms are evaluated again, beside the real one, through these guards. They give up wherever code of the
project or of a library could run, so that evaluating changes nothing, and neither would leaving it out.
"""

from __future__ import annotations

import builtins
import random
from collections import Counter, OrderedDict, deque, namedtuple
from collections.abc import Callable
from mmap import mmap
from types import MemberDescriptorType, ModuleType, WrapperDescriptorType
from typing import Any

WITNESS = "__oxmutate_witness__"
FUNCTIONS = {"abs", "bool", "callable", "float", "int", "isinstance", "len", "max", "min", "str", "type"}
METHODS = {
    *("count", "endswith", "find", "get", "isalnum", "isalpha", "isdigit", "islower", "isspace", "isupper"),
    *("ljust", "lower", "lstrip", "partition", "removeprefix", "removesuffix", "replace", "rfind", "rjust"),
    *("rpartition", "rsplit", "rstrip", "split", "startswith", "strip", "upper"),
}

_MAX_LOOKS = 3000
"""For each mutant. They then have cost about what a trial does."""
_MAX_ITEMS = 32
_MISSING = object()
_get_state = random.getstate
# A set of the types themselves would ask a metaclass for a hash.
_identity = object.__hash__
_NUMBERS = {*map(_identity, (bool, int, float))}
_ATOMS = {*_NUMBERS, *map(_identity, (str, bytes, type(None)))}
_TEXTS = {*map(_identity, (str, bytes))}
_SEQUENCES = {*map(_identity, (tuple, list))}
_TABLES = {*map(_identity, (dict, set, frozenset, OrderedDict))}
_SIZED = {*_TEXTS, *_SEQUENCES, *_TABLES, _identity(deque)}
_FIELDS = {*map(_identity, (MemberDescriptorType, type(namedtuple("Pair", "a").a)))}  # type: ignore[attr-defined]
_USUAL_LOOKUPS = {
    *map(_identity, (object, type, ModuleType, BaseException, dict, list, tuple, set, str, int))
}
_FUNCTIONS = {_identity(getattr(builtins, name)) for name in FUNCTIONS}
_mro, _class_dict = (vars(type)[name].__get__ for name in ("__mro__", "__dict__"))


class _Unknown(Exception):
    """Evaluating any further could have an effect."""


class Witness:
    """`hits` has a byte for each mutant, which it sets where that one would have made a difference."""

    def __init__(self, hits: mmap) -> None:
        self._hits = hits
        self._looks: Counter[int] = Counter()
        self._dice: object = _get_state()

    def watch_chance(self) -> None:
        start = random.Random.__init__

        def start_noted(*args: Any, **options: Any) -> None:
            self.doubt()
            start(*args, **options)

        random.Random.__init__ = start_noted  # type: ignore[method-assign]

    def doubt(self) -> None:
        self._dice = None

    def has_doubts(self) -> bool:
        """Since it was last asked: a mutant that changed no value here could still matter."""
        before, self._dice = self._dice, _get_state()
        return before != self._dice

    def compare(self, probe: int, original: Callable[[], object], mutated: Callable[[], object]) -> None:
        self._looks[probe] += 1
        try:
            if self._looks[probe] <= _MAX_LOOKS and _are_same(original(), mutated()):
                return
        except Exception:
            pass
        self._hits[probe] = 1

    @staticmethod
    def give_up() -> None:
        raise _Unknown

    @staticmethod
    def attribute(owner: object, name: str) -> object:
        look_up = _usual_lookup(owner)
        for kind in (type(owner), owner) if issubclass(type(owner), type) else (type(owner),):
            found = type(_defined(kind, name))
            _insist(_identity(found) in _FIELDS or _defined(found, "__get__") is _MISSING)
        return look_up(owner, name)

    @staticmethod
    def tested(value: object) -> object:
        """For its truth."""
        kind = type(value)
        if _identity(kind) not in _ATOMS and _identity(kind) not in _SIZED:
            _insist(_defined(kind, "__bool__") is _MISSING and _defined(kind, "__len__") is _MISSING)
        return value

    @staticmethod
    def number(value: object) -> object:
        _insist(_is_among(value, _NUMBERS))
        return value

    @staticmethod
    def plain(value: Any) -> object:
        if not _is_among(value, _ATOMS) and type(value) is not type:
            _insist(_is_among(value, _SEQUENCES) and len(value) <= _MAX_ITEMS)
            _insist(all(_is_among(item, _ATOMS) or type(item) is type for item in value))
        return value

    @staticmethod
    def indexed(value: object) -> object:
        _insist(_is_among(value, _SIZED))
        return value

    def searched(self, value: object) -> object:
        return value if _is_among(value, _TABLES) else self.plain(value)

    def call(self, function: Any, *arguments: Any) -> object:
        _insist(_identity(function) in _FUNCTIONS)
        if function is isinstance:
            # It asks an object for its `__class__`, which a lazy proxy answers by waking up.
            _usual_lookup(arguments[0])
            _insist(_defined(type(arguments[0]), "__class__") is vars(object)["__class__"])
            self.plain(arguments[1])
        elif function is len:
            self.indexed(arguments[0])
        elif function is bool:
            self.tested(*arguments)
        elif len(arguments) != 1 or not (function is type or function is callable):
            for argument in arguments:
                self.plain(argument)
        return function(*arguments)

    def method(self, owner: object, name: str, *arguments: object) -> object:
        _insist(_is_among(owner, _TEXTS) or type(owner) is dict)
        return getattr(owner, name)(*map(self.plain, arguments))


def _insist(condition: bool) -> None:
    if not condition:
        raise _Unknown


def _is_among(value: object, kinds: set[int]) -> bool:
    return _identity(type(value)) in kinds


def _defined(kind: object, name: str) -> Any:
    for ancestor in _mro(kind):
        if (found := _class_dict(ancestor).get(name, _MISSING)) is not _MISSING:
            return found
    return _MISSING


def _usual_lookup(owner: object) -> Callable[[object, str], object]:
    """Its `__getattribute__`, which falls back on no `__getattr__`, not even a module's."""
    look_up = _defined(type(owner), "__getattribute__")
    _insist(type(look_up) is WrapperDescriptorType and _identity(look_up.__objclass__) in _USUAL_LOOKUPS)
    return object.__getattribute__ if look_up.__objclass__ is ModuleType else look_up


def _are_same(one: object, other: object) -> bool:
    is_alike = type(one) is type(other) and _is_among(one, _ATOMS) and one == other
    # 0.0 equals -0.0.
    return one is other or (is_alike and (bool(one) or repr(one) == repr(other)))
