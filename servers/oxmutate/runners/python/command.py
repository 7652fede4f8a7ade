"""How a project's suite is run: the interpreter, the framework, its arguments and its environment."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from oxmutate.language import Job
from oxmutate.languages.python.interpreter import find_interpreter

_NEEDS_A_SHELL = re.compile(r"[;&|<>$`(){}*?~#\n]")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SOURCE_FOLDERS = {"src", "lib", "python"}
_DEFAULTS = {
    # Workers must agree on the order of sets, and so of the tests that are made from them.
    "PYTHONHASHSEED": "0",
    # There is a worker for each core already, and a pool of threads would not survive a fork.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
}


@dataclass(frozen=True)
class SuiteCommand:
    root: Path
    interpreter: str
    import_folders: Sequence[str]
    framework: str | None = "pytest"
    """None for a command that only a shell can run."""
    arguments: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    given: str | None = None

    @property
    def plain(self) -> str | list[str]:
        """What runs the whole suite in a fresh process."""
        if self.given or not self.framework:
            return self.given or ""
        quiet = ["-x", "-q"] if self.framework == "pytest" else []
        return [self.interpreter, "-m", self.framework, *quiet, *self.arguments]

    @property
    def shown(self) -> str:
        return self.plain if isinstance(self.plain, str) else shlex.join(self.plain)

    def environment(self, copy: Path) -> dict[str, str]:
        """The copy comes before any installed form of the project."""
        given = self.variables.get("PYTHONPATH", os.environ.get("PYTHONPATH", "")).split(os.pathsep)
        folders = [self._moved(folder, copy) for folder in (*filter(None, given), *self.import_folders)]
        return {
            **{name: value for name, value in _DEFAULTS.items() if name not in os.environ},
            "PATH": self.search_path,
            **self.variables,
            "PYTHONPATH": os.pathsep.join(dict.fromkeys(folders)),
        }

    @property
    def search_path(self) -> str:
        """As if the interpreter's environment were activated."""
        folder, path = Path(self.interpreter).parent, os.environ.get("PATH", os.defpath)
        return f"{folder}{os.pathsep}{path}" if (folder.parent / "pyvenv.cfg").exists() else path

    def _moved(self, folder: str, copy: Path) -> str:
        real = (self.root / folder).resolve()
        return str(copy / real.relative_to(self.root) if real.is_relative_to(self.root) else real)


def suite_command(job: Job) -> SuiteCommand:
    root = job.root.resolve()
    command = SuiteCommand(root, find_interpreter(root, job.python), _import_folders(job))
    if job.test_command is None:
        return command
    command = replace(command, given=job.test_command)
    return _understood(command, job.test_command) or replace(command, framework=None)


def as_unittest(command: SuiteCommand, job: Job) -> SuiteCommand | None:
    """None unless the tests are written for unittest alone."""
    texts = {
        PurePosixPath(path): job.workspace.tree.contents.get(path) or (job.root / path).read_bytes()
        for path in job.layout.tests
        if path.endswith(".py")
    }
    cases = [path for path, text in texts.items() if re.search(rb"TestCase|load_tests", text)]
    if not cases or any(re.search(rb"(?m)^(import|from) pytest\b", text) for text in texts.values()):
        return None
    start = PurePosixPath(os.path.commonpath([path.parent for path in cases]))
    top = next(
        (folder for folder in (start, *start.parents) if not (job.root / folder / "__init__.py").exists()),
        start,
    )
    pattern = "*test*.py" if any(path.stem.endswith(("_test", "_tests")) for path in cases) else "test*.py"
    return replace(
        command, framework="unittest", arguments=["discover", "-s", str(start), "-t", str(top), "-p", pattern]
    )


def _import_folders(job: Job) -> list[str]:
    """Each `src` that holds sources and is not itself a package, then the root."""
    folders = {
        folder
        for path in {*job.layout.sources, *(mutant.source.path for mutant in job.mutants)}
        for folder in PurePosixPath(path).parents
        if folder.name in _SOURCE_FOLDERS
    }

    def in_package(folder: PurePosixPath) -> bool:
        return any((job.root / each / "__init__.py").exists() for each in (folder, *folder.parents[:-1]))

    return [*sorted(str(folder) for folder in folders if not in_package(folder)), "."]


def _understood(command: SuiteCommand, line: str) -> SuiteCommand | None:
    """A command that does nothing but start pytest or unittest can have warm workers."""
    if _NEEDS_A_SHELL.search(_QUOTED.sub("", line)):
        return None
    try:
        words = shlex.split(line)
    except ValueError:
        return None
    variables = {}
    while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
        variables[assignment[1]] = assignment[2]
        del words[0]
    if not words:
        return None
    named = str(command.root / words[0]) if "/" in words[0] else words[0]
    program = shutil.which(named, path=variables.get("PATH", command.search_path))
    match [os.path.basename(words[0]), *words[1:]]:
        case ["pytest" | "py.test", *arguments] if program:
            framework, interpreter = "pytest", _interpreter_of(program)
        case [name, "-m", "pytest" | "unittest" as framework, *arguments] if name.startswith("python"):
            interpreter = program
        case _:
            return None
    if interpreter is None:
        return None
    return replace(
        command, interpreter=interpreter, framework=framework, arguments=arguments, variables=variables
    )


def _interpreter_of(script: str) -> str | None:
    with open(script, "rb") as file:
        shebang = re.fullmatch(rb"#!(/\S*/python[\d.]*)\s*", file.readline(4096))
    return os.fsdecode(shebang[1]) if shebang else shutil.which("python3", path=os.path.dirname(script))
