"""Work out from package.json which test runner a project uses, and how."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

_RUNS_SCRIPT = re.compile(
    r"(?:npm|pnpm|yarn)(?: run(?:-script)?)?(?: -s| --silent)? (\S+)(?: --)?(.*)|node --run (\S+)"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_WRAPPERS = {"npx", "cross-env", "env", "pnpm", "yarn", "exec"}
_COVERAGE_TOOLS = {"c8", "nyc"}
# These judge the code's looks or types. They would fail mutants that no test does.
_CHECKERS = {
    *("attw", "biome", "dprint", "echo", "eslint", "knip", "oxfmt", "oxlint", "prettier", "publint"),
    *("semistandard", "snazzy", "standard", "ts-standard", "tsd", "tstyche", "xo"),
}
_COMPILERS = {"tsc", "tsgo", "vue-tsc"}
_SHELL_ONLY = re.compile(r"[|;<>`$]|(?<!&)&(?!&)")


@dataclass(frozen=True)
class SuiteCommand:
    runner: Literal["vitest", "node", "other"]
    shell: str
    """The command that runs the whole suite, with node_modules/.bin on the PATH."""
    arguments: tuple[str, ...] = ()
    """What follows `vitest run` or `node`."""
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Step:
    words: list[str]
    text: str
    env: Mapping[str, str]


def find_command(root: Path, manifest: bytes | None = None) -> SuiteCommand:
    """`manifest` stands in for the package.json on disk."""
    package = _read_package(root, manifest)
    given = package.get("scripts")
    scripts = (
        {name: text for name, text in given.items() if isinstance(text, str)}
        if isinstance(given, dict)
        else {}
    )
    if "no test specified" in scripts.get("test", "no test specified"):
        return _by_dependencies(root, str([package.get(key) for key in ("dependencies", "devDependencies")]))
    try:
        steps = [step for step in _steps(scripts, "test", "", ()) if not _only_checks(step.words)]
    except ValueError:
        steps = []
    if not steps:
        return SuiteCommand("other", "npm test")
    shell = " && ".join(step.text for step in steps)
    program, *arguments = steps[0].words
    if len(steps) == 1 and program == "vitest":
        rest = [
            word
            for word in arguments[arguments[:1] in (["run"], ["watch"]) :]
            if not _is_beside_the_tests(word)
        ]
        settings = [f"{name}={shlex.quote(value)}" for name, value in steps[0].env.items()]
        shell = " ".join([*settings, shlex.join(["vitest", "run", *rest, "--coverage.enabled=false"])])
        return SuiteCommand("vitest", shell, tuple(rest), steps[0].env)
    # Given no pattern, tsx looks for more files than Node does.
    is_node = program == "node" or (program == "tsx" and any(word[:1] != "-" for word in arguments))
    if len(steps) == 1 and is_node and "--test" in arguments:
        loader = ["--import=tsx"] if program == "tsx" else []
        return SuiteCommand("node", shell, (*loader, *arguments), steps[0].env)
    return SuiteCommand("other", shell)


def installed(root: Path, package: str) -> Path | None:
    """Where Node would find a package from `root`."""
    folders = (folder / "node_modules" / package for folder in (root, *root.parents))
    return next((folder.resolve() for folder in folders if (folder / "package.json").is_file()), None)


def _read_package(root: Path, manifest: bytes | None) -> dict[str, Any]:
    """Empty where it is missing or broken: Node itself explains a broken one when the tests run."""
    try:
        package = json.loads((root / "package.json").read_bytes() if manifest is None else manifest)
    except (OSError, ValueError):
        return {}
    return package if isinstance(package, dict) else {}


def _by_dependencies(root: Path, dependencies: str) -> SuiteCommand:
    for name in ("jest", "mocha"):
        if repr(name) in dependencies and "'vitest'" not in dependencies:
            return SuiteCommand("other", name)
    if (
        "'vitest'" in dependencies
        or any(root.glob("vitest.config.*"))
        or (root / "node_modules/vitest").exists()
    ):
        return SuiteCommand("vitest", "vitest run --coverage.enabled=false")
    return SuiteCommand("node", "node --test", ("--test",))


def _steps(scripts: Mapping[str, str], name: str, extra: str, callers: tuple[str, ...]) -> Iterator[_Step]:
    """The commands that a script comes to. Raises ValueError where only a shell can tell."""
    if name in callers:
        raise ValueError(name)
    lines = [scripts.get(f"pre{name}", ""), scripts[name] + extra, scripts.get(f"post{name}", "")]
    for line in filter(None, lines):
        if _SHELL_ONLY.search(line.replace("| snazzy", "")):
            raise ValueError(line)
        for text in map(str.strip, line.split("&&")):
            call = _RUNS_SCRIPT.fullmatch(text)
            if call and (called := call[1] or call[3]) in scripts:
                yield from _steps(scripts, called, call[2] or "", (*callers, name))
            else:
                yield _unwrap(text)


def _unwrap(text: str) -> _Step:
    words, env = shlex.split(text), {}
    while words[1:] and (words[0] in _WRAPPERS or _ASSIGNMENT.match(words[0])):
        name, assigns, value = words.pop(0).partition("=")
        if assigns:
            env[name] = value
    if not words:
        raise ValueError(text)
    if words[0] in _COVERAGE_TOOLS and (
        runner := re.search(r"\s((?:node|mocha|jest|ava|tape|tsx)(?:\s.*)?)$", text)
    ):
        # A coverage threshold fails any mutant that makes a line unreachable.
        settings = "".join(f"{name}={shlex.quote(value)} " for name, value in env.items())
        return _Step(shlex.split(runner[1]), settings + runner[1], env)
    return _Step(words, text, env)


def _only_checks(words: list[str]) -> bool:
    return words[0] in _CHECKERS or (words[0] in _COMPILERS and "--noEmit" in words)


def _is_beside_the_tests(word: str) -> bool:
    return word in ("--run", "--watch", "--coverage", "--typecheck", "--ui") or (
        word.startswith("--coverage.") and "=" in word
    )
