"""Decide which code a source file gives when it is imported: its own, a probed form, or a mutant."""

from __future__ import annotations

import ast
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from .messages import Setup
from .probes import probed_text, probed_tree


def compile_quietly(source: str | bytes | ast.Module, filename: str, flags: int = 0) -> CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        code: CodeType = compile(source, filename, "exec", flags, dont_inherit=True)
        return code


class Loader:
    def __init__(self, setup: Setup, before_load: Callable[[], None]) -> None:
        self.root = os.getcwd()
        self.probed = False
        self.loaded: dict[str, CodeType] = {}
        """The unchanged code of each source that has been imported."""
        self.read: set[str] = set()
        """Sources whose text has been used in some other way."""
        self._setup, self._before_load = setup, before_load
        self._names = {self.filename(path): path for path in setup.probes}
        self._texts = {path: self._read(path) for path in setup.probes}
        self._mutated: dict[str, bytes] = {}
        self._codes: dict[tuple[str, bool], CodeType] = {}

    def filename(self, path: str) -> str:
        return f"{self.root}/{path}"

    def source_at(self, filename: str) -> str | None:
        """The path from the root, if this is a file with mutants."""
        return self._names.get(filename) or self._names.get(os.path.realpath(filename))

    def take_mutant(self, path: str) -> None:
        """Read now, because a test may have replaced `open` by the time of the import."""
        self._mutated[path] = self._read(path)

    def code(self, path: str, probed: bool) -> CodeType:
        if (path, probed) not in self._codes:
            text = self._texts[path]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                source = probed_tree(text, self._setup.probes[path]) if probed else text
            self._codes[path, probed] = compile_quietly(source, self.filename(path))
        return self._codes[path, probed]

    def write_probed_files(self, hits_file: str) -> None:
        for path, base in self._setup.probes.items():
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    text = probed_text(self._texts[path], base, hits_file)
            except SyntaxError:
                continue  # It is for a newer Python, so this one never loads it.
            mode = os.stat(self.filename(path)).st_mode
            with open(draft := f"{self._setup.scratch}/draft", "wb") as file:
                file.write(text)
            os.chmod(draft, mode)
            os.replace(draft, self.filename(path))

    def install(self) -> None:
        usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            filename = self._in_copy(os.fspath(loader.path))
            if (path := self.source_at(filename)) is not None:
                self._before_load()
                if type(loader).source_to_code is SourceFileLoader.source_to_code:
                    return self._load(path)
                # An import hook, such as a type checker's, compiles it in its own way.
                self.read.add(path)
                loader.path = filename
                return usual(loader, name)
            if not filename.startswith(self.root):
                return usual(loader, name)
            # Each fork would compile the tests again otherwise, and the copy is ours to write in.
            before, sys.dont_write_bytecode = sys.dont_write_bytecode, False
            try:
                return usual(loader if filename == loader.path else SourceFileLoader(name, filename), name)
            finally:
                sys.dont_write_bytecode = before

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        self._redirect_editable_install()

    def _load(self, path: str) -> CodeType:
        if path in self._mutated:
            return compile_quietly(self._mutated[path], self.filename(path))
        self.loaded[path] = self.code(path, self.probed)
        return self.loaded[path]

    def _read(self, path: str) -> bytes:
        with open(self.filename(path), "rb") as file:
            return file.read()

    def _in_copy(self, filename: str) -> str:
        """An editable install leads to the user's own files, where it must be the copy that is tested."""
        real = os.path.realpath(filename) if "site-packages" not in filename else filename
        if not f"{real}/".startswith(f"{self._setup.project}/"):
            return filename
        twin = self.root + real[len(self._setup.project) :]
        # A virtual environment is only linked into the copy.
        return twin if os.path.realpath(twin) == twin and os.path.exists(twin) else filename

    def _redirect_editable_install(self) -> None:
        moved = {entry: twin for entry in sys.path if (twin := self._in_copy(entry)) != entry}
        if not moved and not any(name.startswith(("__editable__", "_editable_impl")) for name in sys.modules):
            return
        sys.path[:] = [moved.get(entry, entry) for entry in sys.path]
        roots = os.pathsep.join([os.environ["PYTHONPATH"], *moved.values()])
        os.environ["PYTHONPATH"] = roots
        start = subprocess.Popen.__init__

        # A test that gives a process its own environment relies on the install to find the project.
        @wraps(start)
        def start_in_copy(process: Any, *args: Any, **options: Any) -> None:
            if (env := options.get("env")) is not None and roots not in str(own := env.get("PYTHONPATH", "")):
                options["env"] = {**env, "PYTHONPATH": f"{own}{os.pathsep}{roots}" if own else roots}
            start(process, *args, **options)

        subprocess.Popen.__init__ = start_in_copy  # type: ignore[method-assign, assignment]
