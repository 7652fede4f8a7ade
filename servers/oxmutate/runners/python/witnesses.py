"""Put a witness beside each mutated expression, so that one run shows in which tests each mutant matters.

A test in which a mutant never changes a value goes as it does with none. `worker/witness.py` has the guards.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.languages.python.syntax import Def, Text, parse
from oxmutate.runners.python.worker.probes import HITS
from oxmutate.runners.python.worker.witness import FUNCTIONS, METHODS, WITNESS
from oxmutate.source import Source

_LONGEST = 1000
"""Characters of an expression, which is parsed again for each of its mutants."""
# The first two run later than their statement, perhaps in another test.
_SHUT = (ast.Lambda, ast.GeneratorExp, ast.JoinedStr)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr, ast.BitXor)
_GIVE_UP = "give_up"


@dataclass(frozen=True)
class Witnesses:
    texts: dict[str, str]
    """By path. Each statement is on the line where it was."""
    probes: dict[str, int]
    """By a mutant's id."""


@dataclass(frozen=True)
class _Site:
    node: ast.expr
    is_test: bool
    """Only its truth matters."""
    owner: str
    """The class that its private names belong to."""


def place_witnesses(mutants: Sequence[PythonMutant], first_probe: int) -> Witnesses:
    by_source, found = defaultdict(list), Witnesses({}, {})
    for mutant in mutants:
        by_source[mutant.source].append(mutant)
    for source, own in by_source.items():
        with suppress(SyntaxError, RecursionError):
            text, probes = _with_witnesses(source, own, first_probe + len(found.probes))
            if probes:
                found.texts[source.path] = text
                found.probes.update(probes)
    return found


def _with_witnesses(
    source: Source, mutants: Sequence[PythonMutant], first: int
) -> tuple[str, dict[str, int]]:
    text, by_line = Text(source), defaultdict(list)
    for site in _expressions(parse(source, None, None), "", in_class=False):
        if text.end(site.node) - text.start(site.node) <= _LONGEST:
            for line in range(site.node.lineno, source.line_of(text.end(site.node)) + 1):
                by_line[line].append(site)
    probes: dict[str, int] = {}
    insertions = []
    for mutant in mutants:
        for whole in by_line[source.line_of(mutant.start)]:
            if found := _locate(mutant, whole, text):
                site, mutated = found
                probes[mutant.id] = probe = first + len(probes)
                forms = ", ".join(f"lambda: {_guarded_text(each, site)}" for each in (site.node, mutated))
                opening = f"(not {HITS}[{probe}] and {WITNESS}.compare({probe}, {forms}) or ("
                start, end = text.start(site.node), text.end(site.node)
                # Of two that start together, the longer opens first.
                insertions += [(start, -end, opening), (end, 0, "))")]
    pieces, at = [], 0
    for offset, _, piece in sorted(insertions):
        pieces += [source.text[at:offset], piece]
        at = offset
    return "".join([*pieces, source.text[at:]]), probes


def _expressions(node: ast.AST, owner: str, in_class: bool) -> Iterator[_Site]:
    """The outermost ones, but for those of a class's body, whose names a lambda cannot see."""
    for field, child in _children(node):
        if isinstance(child, ast.expr):
            if not in_class:
                yield _Site(child, field == "test", owner)
        elif field == "body" and isinstance(node, ast.ClassDef):
            yield from _expressions(child, node.name, in_class=True)
        elif not isinstance(child, ast.pattern):
            yield from _expressions(
                child, owner, in_class and not (field == "body" and isinstance(node, Def))
            )


def _children(node: ast.AST) -> list[tuple[str, ast.AST]]:
    fields = ((field, held if isinstance(held, list) else [held]) for field, held in ast.iter_fields(node))
    return [(field, child) for field, held in fields for child in held if isinstance(child, ast.AST)]


def _locate(mutant: PythonMutant, whole: _Site, text: Text) -> tuple[_Site, ast.expr] | None:
    """The widest expression around the mutant that can be evaluated again, and its mutated form."""
    if not text.start(whole.node) <= mutant.start <= mutant.end <= text.end(whole.node):
        return None
    edited = text.edited(whole.node, ((mutant.start, mutant.end), mutant.replacement))
    try:
        (statement,) = parse(Source(mutant.source.path, f"({edited}\n)"), None, None).body
    except SyntaxError:
        return None
    assert isinstance(statement, ast.Expr)
    old: ast.AST = whole.node
    new: ast.AST = statement.value
    is_test = whole.is_test
    while not (_is_evaluable(old) and _is_evaluable(new)) and (step := _only_difference(old, new)):
        if isinstance(old, _SHUT):
            return None
        field, child, new = step
        is_negated = isinstance(old, ast.UnaryOp) and isinstance(old.op, ast.Not)
        is_test = is_negated or field in ("test", "ifs") or (is_test and isinstance(old, ast.BoolOp))
        old = child
    # A literal always differs from its mutant, and a display may be a target or hold a slice.
    if not isinstance(old, ast.expr) or isinstance(old, ast.Constant | ast.Tuple | ast.List):
        return None
    if not isinstance(new, ast.expr) or _gives_up(_guarded(old, "")):
        return None
    return replace(whole, node=old, is_test=is_test), new


def _only_difference(old: ast.AST, new: ast.AST) -> tuple[str, ast.AST, ast.AST] | None:
    """The one operand in which they differ, and its field."""
    olds, news = _children(old), _children(new)
    if type(old) is not type(new) or _outline(old) != _outline(new):
        return None
    pairs = ((field, one, other) for (field, one), (_, other) in zip(olds, news, strict=True))
    # What was a target is parsed again as a value.
    match [pair for pair in pairs if pair[0] != "ctx" and ast.dump(pair[1]) != ast.dump(pair[2])]:
        case [(field, _, _) as only] if field not in ("op", "ops"):
            return only
    return None


def _outline(node: ast.AST) -> list[object]:
    """All but its children."""
    held = [value if isinstance(value, list) else [value] for _, value in ast.iter_fields(node)]
    return [[... if isinstance(each, ast.AST) else repr(each) for each in values] for values in held]


def _is_evaluable(node: ast.AST) -> bool:
    return not any(map(_gives_up, ast.walk(_guarded(node, ""))))


def _gives_up(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") == _GIVE_UP


def _guarded_text(node: ast.expr, site: _Site) -> str:
    guarded = _guarded(node, site.owner)
    return ast.unparse(ast.UnaryOp(ast.Not(), _guard("tested", guarded)) if site.is_test else guarded)


def _guard(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(WITNESS), name), list(arguments), [])


def _guarded(node: ast.AST, owner: str) -> ast.expr:
    """The same expression, with a guard on each value that an operator could run code of."""

    def inner(child: ast.expr, guard: str = "") -> ast.expr:
        return _guard(guard, _guarded(child, owner)) if guard else _guarded(child, owner)

    match node:
        case ast.Constant() | ast.Name(_, ast.Load()):
            return node
        case ast.Attribute(value, name, ast.Load()):
            is_private = name.startswith("__") and not name.endswith("__") and owner.strip("_")
            stored_as = f"_{owner.lstrip('_')}{name}" if is_private else name
            return _guard("attribute", inner(value), ast.Constant(stored_as))
        case ast.Tuple(items, ast.Load()) | ast.List(items, ast.Load()):
            return type(node)([inner(item) for item in items])
        case ast.UnaryOp(ast.Not() | ast.USub() | ast.UAdd() as op, operand):
            return ast.UnaryOp(op, inner(operand, "tested" if isinstance(op, ast.Not) else "number"))
        case ast.BoolOp(op, [*tested, last]):
            return ast.BoolOp(op, [*(inner(each, "tested") for each in tested), inner(last)])
        case ast.IfExp(test, body, otherwise):
            return ast.IfExp(inner(test, "tested"), inner(body), inner(otherwise))
        case ast.BinOp(left, op, right) if isinstance(op, _ARITHMETIC):
            # Repeating a text could take any amount of memory.
            guard = "plain" if isinstance(op, ast.Add) else "number"
            return ast.BinOp(inner(left, guard), op, inner(right, guard))
        case ast.Compare(left, [ast.In() | ast.NotIn()] as ops, [right]):
            return ast.Compare(inner(left, "plain"), ops, [inner(right, "searched")])
        case ast.Compare(left, ops, others):
            guard = "" if all(isinstance(op, ast.Is | ast.IsNot) for op in ops) else "plain"
            return ast.Compare(inner(left, guard), ops, [inner(each, guard) for each in others])
        case ast.Subscript(value, ast.Slice(lower, upper, step), ast.Load()):
            bounds = [each and inner(each, "plain") for each in (lower, upper, step)]
            return ast.Subscript(inner(value, "indexed"), ast.Slice(*bounds))
        case ast.Subscript(value, index, ast.Load()):
            return ast.Subscript(inner(value, "indexed"), inner(index, "plain"))
        case ast.Call(ast.Name(name) as function, arguments, []) if name in FUNCTIONS:
            return _guard("call", function, *map(inner, arguments))
        case ast.Call(ast.Attribute(value, name), arguments, []) if name in METHODS:
            return _guard("method", inner(value), ast.Constant(name), *map(inner, arguments))
    return _guard(_GIVE_UP)
