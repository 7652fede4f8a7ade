"""How a project's suite is run: the interpreter, the framework, its arguments and its environment."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from oxmutate.language import Job
from oxmutate.languages.python.interpreter import find_interpreter

_NEEDS_A_SHELL = re.compile(r"[;&|<>$`(){}*?~#\n]")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_THRESHOLD = re.compile(r"(--(?:cov-)?fail-under[= ]+)[\d.]+")
_BRIEF = {"pytest": ["-x", "-q"], "django": ["--failfast", "--noinput"]}
_USES_PYTEST = re.compile(rb"(?m)^(import pytest|from pytest|def test_)")
_PYTEST_DJANGO = re.compile(rb"(?m)^\s*DJANGO_SETTINGS_MODULE\s*=|--ds[= ]")
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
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
    script: str = ""
    """For Django, its manage.py if it has one."""

    @property
    def program(self) -> list[str]:
        assert self.framework
        start = [self.script] if self.script else ["-m", self.framework]
        return [self.interpreter, *start, *(["test"] if self.framework == "django" else [])]

    @property
    def plain(self) -> str | list[str]:
        """What runs the whole suite in a fresh process."""
        if self.given or not self.framework:
            return _THRESHOLD.sub(r"\g<1>0", self.given or "")
        return [*self.program, *_BRIEF.get(self.framework, ()), *self.arguments]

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
            **self._no_coverage_threshold,
        }

    @cached_property
    def _no_coverage_threshold(self) -> dict[str, str]:
        """A mutant that only lowers coverage is not caught. Without pytest-cov, its option is an error."""
        variables = {**os.environ, **self.variables}
        options = variables.get("PYTEST_ADDOPTS", "")
        settings = b"".join(_text(self.root / name) for name in (*_PYTEST_SETTINGS, ".coveragerc"))
        is_off = "PYTEST_DISABLE_PLUGIN_AUTOLOAD" in variables or re.search(r"no:(pytest_)?cov", self.shown)
        if is_off or not re.search(rb"fail.under", settings + os.fsencode(options)):
            return {}
        ask = [self.interpreter, "-c", "import pytest_cov"]
        if subprocess.run(
            ask, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, check=False
        ).returncode:
            return {}
        return {"PYTEST_ADDOPTS": f"{options} --cov-fail-under=0"}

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
        script = _django_script(job)
        if script is None:
            return command
        # Django looks for tests from the working directory down.
        folder = os.path.dirname(script)
        return replace(command, framework="django", script=script, arguments=[folder] if folder else [])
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


def _django_script(job: Job) -> str | None:
    """The project's manage.py, at its root or one folder down, unless its tests are written for pytest."""
    files = job.workspace.tree.files
    scripts = [path for path in files if re.fullmatch(r"([^/]+/)?manage\.py", path)]
    scripts = ["manage.py"] if "manage.py" in scripts else scripts
    if len(scripts) != 1 or b"django" not in _text(job.root / scripts[0]).lower():
        return None
    folder = job.root / os.path.dirname(scripts[0])
    settings = (_text(place / name) for place in {job.root, folder} for name in _PYTEST_SETTINGS)
    tests = [path for path in job.layout.tests if path.endswith(".py")]
    for_pytest = (
        any(map(_PYTEST_DJANGO.search, settings))
        or any(path.endswith("conftest.py") for path in tests)
        or any(_USES_PYTEST.search(_text(job.root / path)) for path in tests)
    )
    # One that is a folder down may be only an example of how to use a library.
    is_main = all((job.root / path).is_relative_to(folder) for path in tests)
    return scripts[0] if is_main and not for_pytest else None


def _text(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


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
    """A command that does nothing but start pytest, unittest or Django's tests can have warm workers."""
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
        case [name, "-m", "django", "test", *arguments] if name.startswith("python"):
            framework, interpreter = "django", program
        case ["django-admin", "test", *arguments] if program:
            framework, interpreter = "django", _interpreter_of(program)
        case [name, script, "test", *arguments] if name.startswith("python") and script.endswith("manage.py"):
            framework, interpreter = "django", program
            command = replace(command, script=script)
        case ["manage.py", "test", *arguments] if program:
            framework, interpreter = "django", command.interpreter
            command = replace(command, script=words[0])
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
