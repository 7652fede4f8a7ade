"""The project as it was when the run began: its files, its languages, and their mutants."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import cast

from oxkit import Exit, OxError
from oxkit.errors import usage_error
from oxmutate.copies import Tree, scan
from oxmutate.engine import git
from oxmutate.engine.options import RunOptions
from oxmutate.globs import from_root, matching
from oxmutate.language import Finder, Layout, Runner
from oxmutate.mutants import Mutant
from oxmutate.reports.folder import HISTORY, PAGE, REPORT
from oxmutate.source import Source

MAX_SOURCE_BYTES = 1024**2


@dataclass(frozen=True)
class Language:
    name: str
    title: str
    suffixes: tuple[str, ...]

    @property
    def finder(self) -> Finder:
        return cast(Finder, import_module(f"oxmutate.languages.{self.name}"))

    @property
    def runner(self) -> Runner:
        return cast(Runner, import_module(f"oxmutate.runners.{self.name}"))

    def owns(self, path: str) -> bool:
        return path.endswith(self.suffixes)


PYTHON = Language("python", "Python", (".py",))
JAVASCRIPT = Language(
    "javascript", "JavaScript", (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
)
LANGUAGES = (PYTHON, JAVASCRIPT)


@dataclass(frozen=True)
class Project:
    tree: Tree
    files: Sequence[str]
    """Those that git does not ignore."""
    layouts: Mapping[Language, Layout]
    python: str | None

    @property
    def tests(self) -> set[str]:
        return {path for layout in self.layouts.values() for path in layout.tests}

    def content(self, path: str) -> bytes:
        pinned = self.tree.contents.get(path)
        return (self.tree.root / path).read_bytes() if pinned is None else pinned


def open_project(options: RunOptions) -> Project:
    root = options.root
    reports = [options.folder.resolve() / name for name in (REPORT, PAGE, HISTORY)]
    tree = scan(root, [*reports, *(root / from_root(path, root) for path in options.no_copy)])
    unignored = git.unignored_files(root)
    # A project outside git, or inside an ignored folder, has no list but its own.
    files = [path for path in tree.files if path in unignored] or tree.files
    layouts = {each: each.finder.discover(root, files) for each in LANGUAGES if any(map(each.owns, files))}
    # Code is read once, so that an edit during the run cannot reach a copy that is made later.
    code = {
        path
        for each, layout in layouts.items()
        for path in (*layout.sources, *layout.tests)
        if each.owns(path)
    }
    pinned = {path: (root / path).read_bytes() for path in code}
    return Project(tree.changed(pinned | git.borrowed_repository(root)), files, layouts, options.python)


def choose_sources(
    project: Project, patterns: Sequence[str], tested: Collection[Language], warn: Callable[[str], None]
) -> list[str]:
    """The files that the patterns name, or else each language's own choice."""
    root, tests = project.tree.root, project.tests
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    chosen: set[str] = set()
    if wanted:
        mutable = {
            p for p in project.files if p not in tests and any(each.owns(p) for each in project.layouts)
        }
        for pattern in wanted:
            if not (matches := matching(pattern, mutable, root)):
                only = "only tests" if matching(pattern, tests, root) else "no source file"
                fix = (
                    "give a path or glob from the project's root, such as 'src/**', that git does not ignore"
                )
                raise usage_error(f"--mutate {pattern} matches {only}", fix=fix)
            chosen.update(matches)
    else:
        for language, layout in project.layouts.items():
            # A Python project's one script for its docs, say, must not fail the run for want of tests.
            if language in tested or not any(project.layouts[each].sources for each in tested):
                chosen.update(layout.sources)
            elif layout.sources:
                warn(f"the {language.title} files were left out, because they have no tests")
        if not chosen:
            fix = "run in the project's root, or name its sources with --mutate GLOB"
            message = f"found no Python, JavaScript or TypeScript sources in {root}"
            raise OxError("no-sources", message, fix=fix, code=Exit.PROJECT)
    for pattern in patterns:
        if pattern.startswith("!"):
            chosen.difference_update(matching(pattern[1:], chosen, root))
    if not chosen:
        raise usage_error(
            "--mutate leaves out every source file", fix="remove or narrow a pattern that starts with !"
        )
    return sorted(chosen)


def find_mutants(
    project: Project, paths: Sequence[str], warn: Callable[[str], None]
) -> dict[Source, list[Mutant]]:
    """A file that cannot be mutated is skipped with a warning, unless they all are."""
    found, problems = {}, []
    for path in paths:
        content = project.content(path)
        if len(content) > MAX_SOURCE_BYTES:
            problems.append(f"{path} is over the limit of {MAX_SOURCE_BYTES // 1024**2} MiB")
            continue
        try:
            source = Source(path, content.decode("utf-8-sig"))
            found[source] = _identify(source, _mutants_in(source, project))
        except UnicodeDecodeError:
            problems.append(f"{path} is not UTF-8")
        except SyntaxError as problem:
            problems.append(f"{path} does not parse: {problem}")
        except RecursionError:
            problems.append(f"{path} is nested too deeply")
    if problems and not found:
        fix = "correct the file, or name other sources with --mutate"
        raise OxError("source", "; ".join(problems[:5]), fix=fix, code=Exit.PROJECT)
    for each in problems:
        warn(f"not mutated: {each}")
    return found


def _mutants_in(source: Source, project: Project) -> Sequence[Mutant]:
    if PYTHON.owns(source.path):
        from oxmutate.languages import python

        # The project's interpreter may know syntax that ours does not.
        return python.find_mutants(source, root=project.tree.root, python=project.python)
    return JAVASCRIPT.finder.find_mutants(source)


def _identify(source: Source, mutants: Sequence[Mutant]) -> list[Mutant]:
    """An id depends on the file, the enclosing definitions and the mutant's own lines, never on its place."""

    @cache
    def line_digest(line: int) -> str:
        return _digest(source.lines[line - 1])

    seen: Counter[str] = Counter()
    identified = []
    for mutant in sorted(mutants, key=lambda m: (m.start, m.end, m.mutator, m.replacement)):
        line = line_digest(source.line_of(mutant.start))
        key = _digest(source.path, mutant.scope, line, mutant.mutator, mutant.original, mutant.replacement)
        identified.append(replace(mutant, id=_digest(key, str(seen[key])) if seen[key] else key))
        seen[key] += 1
    return identified


def _digest(*parts: str) -> str:
    # Line ends and indentation do not count.
    text = " ".join("\0".join(parts).split())
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=6).hexdigest()
