"""Parse bash with tree-sitter."""

import os
import re
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder

from tree_sitter import Language, Node, Parser


class Unparsed(Exception):
    """The grammar could not read this script."""


def parse(text: str) -> Node:
    raw = os.fsencode(text)
    root = _parser().parse(raw).root_node

    def mend(line_start: re.Match[bytes]) -> bytes:
        node = root.descendant_for_byte_range(line_start.start(), line_start.start() + 1)
        return b"\n " if node and node.type in ("word", "command", "redirected_statement") else line_start[0]

    # The grammar joins a line that starts with a backslash to the command above it.
    if (mended := re.sub(rb"(?<!\\)\n(?=\\)(?:\\\n)*", mend, raw)) != raw:
        root = _parser().parse(mended).root_node
    if root.has_error:
        raise Unparsed(text)
    return root


@cache
def _parser() -> Parser:
    # The package's own imports take as long as starting Python, so its extension is loaded without it.
    package = PathFinder.find_spec("tree_sitter_bash")
    spec = package and PathFinder.find_spec("tree_sitter_bash._binding", package.submodule_search_locations)
    binding = spec.loader.create_module(spec) if spec and spec.loader else None
    if spec and spec.loader and binding:
        spec.loader.exec_module(binding)
    return Parser(Language((binding or import_module("tree_sitter_bash")).language()))
