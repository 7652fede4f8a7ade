"""Put many mutants in one text, each behind a switch, so that a compiler works through the file only once."""

import re
from collections.abc import Mapping

from tree_sitter import Node

from oxmutate.languages.javascript import syntax
from oxmutate.mutants import Mutant
from oxmutate.runners.javascript.loop_guards import guard_loops
from oxmutate.runners.javascript.probes import after_prologue, insert
from oxmutate.source import Source

# Where `a ? b : c` can stand with no parentheses, and means no more than its value. None is any child.
_TAKES_A_CONDITIONAL = {
    **dict.fromkeys(("arguments", "expression_statement", "jsx_expression", "return_statement")),
    **dict.fromkeys(("assignment_expression", "augmented_assignment_expression"), "right"),
    **dict.fromkeys(("pair", "variable_declarator"), "value"),
    "arrow_function": "body",
    "for_statement": "increment",
}
# A function takes its name from its place.
_NO_OPERAND = {*syntax.FUNCTIONS, *syntax.CLASSES, "sequence_expression", "spread_element"}
# Compilers look for these among a block's own statements.
_STAYS_A_STATEMENT = re.compile(r"(super|jest)\b")
_LONGEST_COPY = 400
_IS_ON = "__oxmutate_is"
_RUNTIME = f"""
;function {_IS_ON}(n){{return ({_IS_ON}.n||({_IS_ON}.n=globalThis.__oxmutate__.switchedOn))===n}}
globalThis.__oxmutate__.onLoad(globalThis.__oxmutate__.switchedOn);
"""


class Switches:
    """`text` acts as the mutant whose number the runtime has switched on, if it is one of `numbers`."""

    def __init__(self, source: Source, mutants: Mapping[int, Mutant]) -> None:
        self._source = source
        code = source.text.encode()
        root = syntax.parse(source.path, code).root_node
        insertions = {}
        for number, mutant in mutants.items():
            start = len(source.text[: mutant.start].encode())
            node = root.named_descendant_for_byte_range(start, start + len(mutant.original.encode()))
            if node and (found := self._switch(node, mutant, f" {_IS_ON}({number})")):
                insertions[number] = found
        self.numbers = frozenset(insertions)
        self.text = guard_loops(source.path, insert(code, insertions.values())) + _RUNTIME

    def _switch(self, node: Node, mutant: Mutant, is_on: str) -> tuple[int, int, str] | None:
        if node.type == "statement_block" and node.parent:
            if node.parent.type in syntax.FUNCTIONS and not _is_constructor(node.parent):
                return after_prologue(node), 0, f";if({is_on})return;"
            is_branch = node.parent.type in ("if_statement", "else_clause")
            if is_branch and not re.search(r"\b(var|function)\b", mutant.original):
                return node.start_byte, 1, f" if({is_on});else "
        while node.parent and not node.type.endswith(("statement", "statement_block", "_case", "_default")):
            if _is_operand(node, node.parent):
                start, end = map(self._source.offset_of_byte, (node.start_byte, syntax.end_of(node)))
                text = self._source.text
                copy = (text[start : mutant.start] + mutant.replacement + text[mutant.end : end]).lstrip(";")
                fits = 0 < len(copy) <= _LONGEST_COPY and not _STAYS_A_STATEMENT.match(syntax.text(node))
                return (node.start_byte, 2, f"{is_on}? {copy} :") if fits else None
            node = node.parent
        return None


def _is_constructor(function: Node) -> bool:
    name = function.child_by_field_name("name")
    return name is not None and syntax.text(name) == "constructor"


def _is_operand(node: Node, parent: Node) -> bool:
    above = parent.parent.type if parent.parent else ""
    if syntax.bare(node).type in _NO_OPERAND:
        return False
    if parent.type not in _TAKES_A_CONDITIONAL:
        return parent.type == "parenthesized_expression" and above == "if_statement"
    name = _TAKES_A_CONDITIONAL[parent.type]
    return name is None or parent.child_by_field_name(name) == node
