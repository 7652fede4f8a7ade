"""Put a source's mutants in one text, each behind a switch, so that jest compiles the file only once."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tree_sitter import Node

from oxmutate.languages.javascript import syntax
from oxmutate.mutants import Mutant
from oxmutate.runners.javascript.dry_run import Baseline
from oxmutate.runners.javascript.open_mutant import OpenMutant
from oxmutate.runners.javascript.pool import Pool
from oxmutate.runners.javascript.probes import after_prologue, insert
from oxmutate.runners.javascript.runs import Result, Run, Trial
from oxmutate.runners.javascript.shortcuts import SWITCHES
from oxmutate.runners.javascript.shortcuts.loop_guards import with_loop_guards
from oxmutate.runners.javascript.worker import Worker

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
_SHORTEST_SOURCE = 500
_FEWEST_MUTANTS = 4
# A survivor must run again with the edit itself, so a mutant that this many files let pass gets the edit.
_MOST_FILES = 4
_IS_ON = "__oxmutate_is"
_RUNTIME = f"""
;function {_IS_ON}(n){{return ({_IS_ON}.n||({_IS_ON}.n=globalThis.__oxmutate__.switchedOn))===n}}
globalThis.__oxmutate__.onLoad(globalThis.__oxmutate__.switchedOn);
"""


class Switches:
    """Runs mutants by turning on a switch in a source that is compiled once. All workers share it."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._sources: dict[str, SwitchedSource] = {}
        self._passes_with_all_off: dict[tuple[str, Baseline], bool] = {}

    def run(self, worker: Worker, mutant: OpenMutant, baseline: Baseline, trial: Trial) -> Run | None:
        """A run with the mutant's switch on, or None if only the edit itself can tell.

        A pass confirms nothing, since a compiler or a test may look at the text of the edit.
        """
        job, path, id_ = worker.job, mutant.source.path, mutant.mutant.id
        pays = (
            worker.isolates and len(mutant.source.text) >= _SHORTEST_SOURCE and len(mutant.met) < _MOST_FILES
        )
        # A process that a test starts would not know which switch is on.
        works = not baseline.run.reads.hidden and self._passes_with_all_off.get((path, baseline), True)
        if not (job.uses(SWITCHES) and pays and works):
            return None
        if path not in self._sources:
            switched = SwitchedSource([it for it in job.mutants if it.source.path == path])
            switched.text = with_loop_guards(job, path, switched.text)
            self._sources[path] = switched
        switched = self._sources[path]
        if id_ not in switched.ids or len(switched.ids) < _FEWEST_MUTANTS:
            return None
        trial = replace(trial, edits={path: switched.text})
        run = self._pool.run(worker, replace(trial, switched_on=id_))
        if run.passed:
            return run
        is_runaway = run.result is Result.TIMED_OUT and trial.limit and run.seconds < trial.limit.seconds
        # Switches slow the code down, so only the edit can be said to have outlasted the whole time limit.
        if not (is_runaway or (run.result is Result.FAILED and not run.was_too_slow)):
            return None
        if (path, baseline) not in self._passes_with_all_off:
            all_off = self._pool.run(worker, replace(trial, skip=baseline.skip, short_limit=None))
            self._passes_with_all_off[path, baseline] = all_off.passed
        return run if self._passes_with_all_off[path, baseline] else None


class SwitchedSource:
    """A source with many mutants in it, each behind a switch. `ids` has the mutants that could be put in."""

    def __init__(self, mutants: Sequence[Mutant]) -> None:
        source = mutants[0].source
        code = source.text.encode()
        root = syntax.parse(source.path, code).root_node
        insertions = {}
        for mutant in mutants:
            start = len(source.text[: mutant.start].encode())
            node = root.named_descendant_for_byte_range(start, start + len(mutant.original.encode()))
            if node and (found := self._switch(node, mutant, f" {_IS_ON}({mutant.id!r})")):
                insertions[mutant.id] = found
        self.ids = frozenset(insertions)
        self.text = insert(code, insertions.values()) + _RUNTIME

    def _switch(self, node: Node, mutant: Mutant, is_on: str) -> tuple[int, int, str] | None:
        """Return the insertion that puts a mutant behind the condition `is_on`, or None if there is no
        safe one."""
        if node.type == "statement_block" and node.parent:
            if node.parent.type in syntax.FUNCTIONS and not _is_constructor(node.parent):
                return after_prologue(node), 0, f";if({is_on})return;"
            is_branch = node.parent.type in ("if_statement", "else_clause")
            if is_branch and not re.search(r"\b(var|function)\b", mutant.original):
                return node.start_byte, 1, f" if({is_on});else "
        while node.parent and not node.type.endswith(("statement", "statement_block", "_case", "_default")):
            if _is_operand(node, node.parent):
                start, end = map(mutant.source.offset_of_byte, (node.start_byte, syntax.end_of(node)))
                text = mutant.source.text
                copy = (text[start : mutant.start] + mutant.replacement + text[mutant.end : end]).lstrip(";")
                fits = 0 < len(copy) <= _LONGEST_COPY and not _STAYS_A_STATEMENT.match(syntax.text(node))
                return (node.start_byte, 2, f"{is_on}? {copy} :") if fits else None
            node = node.parent
        return None


def _is_constructor(function: Node) -> bool:
    name = function.child_by_field_name("name")
    return name is not None and syntax.text(name) == "constructor"


def _is_operand(node: Node, parent: Node) -> bool:
    """Whether a node can be replaced by `a ? b : c` where it stands, with no change of meaning."""
    above = parent.parent.type if parent.parent else ""
    if syntax.bare(node).type in _NO_OPERAND:
        return False
    if parent.type not in _TAKES_A_CONDITIONAL:
        return parent.type == "parenthesized_expression" and above == "if_statement"
    name = _TAKES_A_CONDITIONAL[parent.type]
    return name is None or parent.child_by_field_name(name) == node
