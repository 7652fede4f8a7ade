"""Write the two reference pages from the code, and llms.txt and llms-full.txt from the docs."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oxwatch.guards.irreversible.table import TABLE

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ("oxwatch", "oxy", "oxmutate")

INTRODUCTION = """\
# Command reference

Generated from the declarations by `make docs`. Every command takes `--json` and `--help`, and each program
prints this page's content as JSON with `--schema`. Commands, flags, tools and JSON keys are stable: a release
adds to them and never renames them. Set `OXWATCH_DEBUG=1` to see the traceback behind an unexpected error.
"""

IRREVERSIBLE = """\
# Irreversible commands

The [shell hook](shell-hook.md#databases-volumes-and-clouds) holds these commands, because no checkpoint
can bring back what they destroy. Each row shows one example. Its sibling subcommands and other spellings are
held too.

`make docs` generates this page from `console/oxwatch/guards/irreversible/table.py`. To add a command,
add a row there. To hold one in your project alone, write a [rule](configuration.md#rules).
"""


def irreversible_sections() -> Iterator[str]:
    for heading, rows in TABLE.items():
        yield f"## {heading}"
        cells = ((f"`{row.example}`", row.loses, row.programs.replace(" ", ", ")) for row in rows)
        lines = ("| " + " | ".join(cell.replace("|", "\\|") for cell in each) + " |" for each in cells)
        yield "\n".join(["| Example | Loses | Programs |", "|---|---|---|", *lines])


def option_row(option: dict[str, Any]) -> str:
    notes = [option["description"]]
    if option["type"] == "array":
        notes.append("Repeats.")
    if "enum" in option:
        notes.append(f"One of {', '.join(f'`{choice}`' for choice in option['enum'])}.")
    if option["required"]:
        notes.append("Required.")
    elif option["default"] not in (None, False, []):
        notes.append(f"Default: `{option['default']}`.")
    if option["env"]:
        notes.append(f"Also `{option['env']}`.")
    text = " ".join(notes).replace("|", "\\|").replace("\n", " ")
    return f"| `{option['flag']}` | {text} |"


def command_section(program: str, command: dict[str, Any]) -> Iterator[str]:
    yield f"### {program} {command['name']}"
    yield command["description"].replace("\b\n", "")
    if command["tool"]:
        yield f"MCP tool: `{command['tool']}` ({command['effect']})."
    if command["options"]:
        yield "\n".join(["| Option | Meaning |", "|---|---|", *map(option_row, command["options"])])
    if command["examples"]:
        yield "\n".join(["```sh", *command["examples"], "```"])


def program_section(program: str) -> Iterator[str]:
    schema = json.loads(subprocess.check_output([sys.executable, "-P", "-m", program, "--schema"]))
    yield f"## {program}"
    yield schema["summary"]
    codes = (f"| {code} | {meaning} |" for code, meaning in schema["exitCodes"].items())
    yield "\n".join(["| Exit code | Meaning |", "|---|---|", *codes])
    for command in schema["commands"]:
        yield from command_section(program, command)


def generate() -> dict[str, str]:
    """Each generated file's text, by its path in the checkout."""
    sections = [block for program in PROGRAMS for block in program_section(program)]
    files = {"docs/commands.md": "\n\n".join([INTRODUCTION.rstrip(), *sections]) + "\n"}
    files["docs/irreversible-commands.md"] = (
        "\n\n".join([IRREVERSIBLE.rstrip(), *irreversible_sections()]) + "\n"
    )

    # The README's table of pages is the one list of them.
    readme = (ROOT / "README.md").read_text()
    pages = re.findall(r"^\| \[(.+?)\]\((docs/.+?\.md)\) \| (.+?) \|$", readme, re.MULTILINE)
    summary = " ".join(readme.split("\n\n")[1].split())
    links = "".join(f"- [{title}]({path}): {about}\n" for title, path, about in pages)
    files["llms.txt"] = (
        f"# oxwatch\n\n> {summary}\n\nEvery page in one file: llms-full.txt\n\n## Docs\n\n{links}"
    )
    texts = (files.get(path) or (ROOT / path).read_text() for _, path, _ in pages)
    files["llms-full.txt"] = "\n".join([readme, *texts])
    return files


if __name__ == "__main__":
    for name, text in generate().items():
        (ROOT / name).write_text(text)
