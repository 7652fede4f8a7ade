"""Run one of our own programs to its end, and take its JSON."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oxkit import Exit, OxError, git


def command_line(program: str, *arguments: str) -> list[str]:
    # -P keeps a folder named `oxy` in the user's repository from being imported.
    return [sys.executable, "-P", "-m", program, *arguments]


def ask_oxy(folder: str | Path, *arguments: str, env: Mapping[str, str] | None = None) -> Any:
    """The result of `oxy --json …`, or its error raised. `env` adds to the environment."""
    done = subprocess.run(
        command_line("oxy", "--json", *arguments),
        cwd=folder,
        env=git.environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return answer_of("oxy", done.stdout, done.stderr.decode(errors="replace"), "reinstall oxwatch")


def answer_of(program: str, output: bytes, complaint: str, fix: str) -> Any:
    """What its `--json` printed, or its error raised. `fix` is for when it printed neither."""
    try:
        document = json.loads(output)
    except ValueError:
        message = f"{program} gave no answer: {complaint.strip()[-500:]}".removesuffix(": ")
        raise OxError(program, message, fix=fix, code=Exit.PROJECT) from None
    if isinstance(document, dict) and (error := document.get("error")):
        raise OxError.from_record(error)
    return document
