"""Run one of our own programs to its end, and take its JSON."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oxkit import Exit, OxError
from oxwatch.client.repository import plain_environment


def command_line(program: str, *arguments: str) -> list[str]:
    # -P keeps a folder named `oxy` in the user's repository from being imported.
    return [sys.executable, "-P", "-m", program, *arguments]


def ask_oxy(folder: str | Path, *arguments: str, env: Mapping[str, str] | None = None) -> Any:
    """The result of `oxy --json …`, or its error raised. `env` adds to the environment."""
    done = subprocess.run(
        command_line("oxy", "--json", *arguments),
        cwd=folder,
        env={**plain_environment(), **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    try:
        result = json.loads(done.stdout)
    except ValueError:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        raise OxError(
            "oxy", f"oxy gave no answer: {said}", fix="reinstall oxwatch", code=Exit.PROJECT
        ) from None
    if isinstance(result, dict) and result.get("ok") is False and (error := result.get("error")):
        raise OxError(error["kind"], error["message"], fix=error["fix"], code=Exit(error["code"]))
    return result
