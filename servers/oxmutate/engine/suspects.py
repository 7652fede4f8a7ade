"""Which old tests may check less today, going by the text of the test files alone.

| What changed in the tests | The suspects |
|---|---|
| Comments, layout, new tests, more parameters or assertions, statements at a test's end | None |
| A test was edited, renamed, skipped or deleted | That old test |
| A helper, fixture, import or constant | The old tests that use its name |
| A hook, other top-level code, a snapshot or a data file | The tests of the files that use it, or else all |
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from oxmutate.language import Language, Piece
from oxmutate.mutants import Case
from oxmutate.source import Source

_WORD = re.compile(r"[\w$]+")
_ASSERTION = re.compile(r"(await )?(self\.)?(assert|expect\b)")
_TEST_NAME = re.compile(r"(?!.*setup)(.*[._-])?(tests?|spec)[._-].*", re.IGNORECASE)
_LOADED_FOR_ITS_FOLDER = ("conftest.py", "__init__.py")


class Suspects:
    """The old tests that may check less today, found by comparing the text of the test files.

    `paths` are the old test files, and `swaps` has the old content of those that differ today.
    """

    def __init__(
        self,
        language: Language,
        paths: Sequence[str],
        swaps: Mapping[str, bytes | None],
        today: Callable[[str], bytes | None],
    ) -> None:
        self._language, self._swaps, self._today = language, swaps, today
        self._code = [path for path in paths if language.owns(path)]
        self._old_paths = set(paths)
        self._pieces: dict[str, Sequence[Piece] | None] = {}
        self._groups: dict[str, set[str]] = {}
        """By file, how the names of its suspects begin."""
        self._names: dict[str, set[str]] = {}
        """By file, the names that may mean something else today."""
        self._edited: set[str] = set()
        """The ids of the tests whose own text has changed."""
        self.lost_words: set[str] = set()
        """The words of the statements that have changed or gone."""
        for path in sorted(swaps):
            self._compare(path)

    def __bool__(self) -> bool:
        return bool(self._groups)

    def __contains__(self, case: Case) -> bool:
        groups = self._groups.get(case.file, ()) if case.file else self._groups and [""]
        return any(name.startswith(tuple(groups)) for name in self._names_of(case))

    def was_edited(self, case: Case) -> bool:
        """Whether the test's own text has changed, and not just something that it uses."""
        return self._language.id_of(Case(case.file, without_parameters(case.name))) in self._edited

    def is_unchanged(self, case: Case) -> bool:
        """Whether one of today's tests was there before, and is no suspect."""
        if case.file not in self._old_paths or case in self:
            return False
        return case.file not in self._swaps or any(
            name.startswith(self._group_of(piece))
            for piece in self._old(case.file) or ()
            if piece.test
            for name in self._names_of(case)
        )

    def unwanted(self, *, today: bool = False) -> set[str]:
        """Return the old files and tests that need not run, because they hold no suspect.

        With `today`, every changed file is kept, since it may hold a suspect's replacement.
        """
        needed = {*self._groups, *(self._swaps if today else ())}.intersection(self._code)
        unwanted = {
            path for path in self._code if path not in needed and not self._applies_to_its_folder(path)
        }
        for path in needed:
            tests = (Case(path, it.group + it.test) for it in self._old(path) or () if it.test)
            unwanted.update(self._language.id_of(case) for case in tests if case not in self)
        return unwanted

    def words_of(self, tests: Collection[Case]) -> set[str]:
        """The words in the old files of these tests."""
        return _words(self._old_text(path) for path in self._old_paths & {case.file for case in tests})

    def _compare(self, path: str) -> None:
        """Compare a test file's old and new versions, and add the tests that its changes make suspect."""
        is_new = self._swaps[path] is None
        if "__mocks__" in path.split("/"):
            return self._suspect_files(self._code)
        if not self._language.owns(path):
            return None if is_new else self._suspect_files(self._users_of(path) or self._code)
        before, now = self._old(path), self._split(path, self._today(path))
        if any(piece.focuses and piece not in (before or ()) for piece in now or ()):
            self._suspect_files(self._code)
        if is_new and not self._applies_to_its_folder(path):
            return None
        if before is None or now is None:
            return self._suspect(path, [""], ())
        versions = [Counter((it.group, it.text) for it in each if not it.test) for each in (before, now)]
        tests = [Counter((it.group, it.test) for it in each) for each in (before, now)]
        groups, names = set[str](), set[str]()
        for piece in (*before, *now):
            if not piece.test and len({version[piece.group, piece.text] for version in versions}) > 1:
                names.update(piece.defines or ())
                is_old = not piece.group or any(it.group.startswith(piece.group) for it in before)
                groups.update([piece.group] if piece.defines is None and is_old else ())
        for piece in (it for it in before if it.test):
            key = (piece.group, piece.test)
            same = [it for it in now if (it.group, it.test) == key]
            # A second definition replaces the first.
            if tests[1][key] > tests[0][key] or not any(_checks_as_much(it, piece) for it in same):
                groups.add(self._group_of(piece))
                self._edited.add(self._language.id_of(Case(path, f"{piece.group}{piece.test}")))
                kept = {line for it in same for line in (*it.body, *it.rows)}
                self.lost_words |= _words(it for it in (*piece.body, *piece.rows) if it not in kept)
        return self._suspect(path, groups, names)

    def _suspect(self, path: str, groups: Collection[str], names: Collection[str]) -> None:
        """Add these tests of a file, and whatever uses them or these names, there and in other files."""
        known_groups, known_names = self._groups.get(path, set()), self._names.setdefault(path, set())
        groups = set(groups) - known_groups
        # Other classes may inherit a class's tests.
        classes = {group.partition("::")[0] for group in groups if "::" in group and group[:4] != "test"}
        names = {*names, *classes} - known_names
        if not groups and not names:
            return
        known_names |= names
        if groups:
            self._groups[path] = known_groups | groups
        users = self._users_of(path)
        if "" in groups:
            is_setup = not users and not self._holds_tests(path) and not self._applies_to_its_folder(path)
            self._suspect_files(self._code if is_setup else users)
            return
        for user in users:
            if names & _words([self._old_text(user)]):
                self._suspect(user, (), names)
        pieces = self._old(path)
        affected = [it for it in pieces or () if names & _words([it.text, *it.body, *it.rows])]
        self._suspect(
            path,
            [""] if pieces is None else [self._group_of(it) for it in affected if it.defines is None],
            [name for it in affected for name in it.defines or ()],
        )

    def _suspect_files(self, paths: Iterable[str]) -> None:
        """Make every test in these files a suspect."""
        for path in paths:
            self._suspect(path, [""], ())

    def _users_of(self, path: str) -> list[str]:
        """The other test files that name this one or, for a conftest.py, lie in its folder."""
        file = PurePosixPath(path)
        others = [other for other in self._code if other != path]
        if self._applies_to_its_folder(path):
            return [other for other in others if PurePosixPath(other).is_relative_to(file.parent)]
        if "__snapshots__" in file.parts:
            return [other for other in others if PurePosixPath(other).stem in path]
        name = re.escape(file.parent.name if file.stem == "index" else file.stem)
        imported = rf"(?m)^\s*(from|import)\s.*\b{name}\b|^\s+{name},$|['\"][\w.]+\.{name}['\"]"
        in_a_path = rf"/{name}(\.\w+|/|/index(\.\w+)?)?['\"`]|['\"]{re.escape(file.name)}['\"]"
        pattern = re.compile(f"{imported}|{in_a_path}" if file.suffix == ".py" else in_a_path)
        return [other for other in others if pattern.search(self._old_text(other))]

    def _applies_to_its_folder(self, path: str) -> bool:
        """Whether a file is loaded for every test in its folder, as conftest.py and `__init__.py` are."""
        return PurePosixPath(path).name in _LOADED_FOR_ITS_FOLDER

    def _holds_tests(self, path: str) -> bool:
        """Whether an old file has tests, going by its name or its content, and is not only a helper."""
        is_named_so = _TEST_NAME.fullmatch(PurePosixPath(path).name)
        return bool(is_named_so) or any(it.test or it.group for it in self._old(path) or ())

    def _group_of(self, piece: Piece) -> str:
        """Return how the names of the tests that a piece can affect begin."""
        return f"{piece.group}{piece.test}{self._language.separator}" if piece.test else piece.group

    def _names_of(self, case: Case) -> list[str]:
        """Return a test's name with and without its parameters, each ending in the separator."""
        return [name + self._language.separator for name in (case.name, without_parameters(case.name))]

    def _old_content(self, path: str) -> bytes | None:
        return self._swaps[path] if path in self._swaps else self._today(path)

    def _old_text(self, path: str) -> str:
        return (self._old_content(path) or b"").decode(errors="replace").replace("\r\n", "\n")

    def _old(self, path: str) -> Sequence[Piece] | None:
        """Return the pieces of a file's old version, or None if it cannot be parsed."""
        if path not in self._pieces:
            self._pieces[path] = self._split(path, self._old_content(path))
        return self._pieces[path]

    def _split(self, path: str, content: bytes | None) -> Sequence[Piece] | None:
        """Split a test file's content into pieces. Returns None if it cannot be parsed."""
        try:
            return self._language.finder.split_tests(Source(path, (content or b"").decode("utf-8-sig")))
        except (SyntaxError, RecursionError, ValueError):
            return None


def without_parameters(name: str) -> str:
    """Strip a test's name of its parameters, its project, and any number that tells namesakes apart."""
    return re.sub(r"(?s)( \(\d+\))?( ?\[.*\])?( \(\d+\))?$", "", name, count=1)


def _checks_as_much(new: Piece, old: Piece) -> bool:
    """Whether a test has gained at most parameters, assertions, and statements at its end."""
    waiting = list(old.body)
    for statement in new.body:
        if waiting[:1] == [statement]:
            del waiting[0]
        elif waiting and not _ASSERTION.match(statement):
            return False
    return not waiting and new.text == old.text and set(new.rows).issuperset(old.rows)


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text)}
