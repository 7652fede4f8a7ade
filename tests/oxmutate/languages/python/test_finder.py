import ast
import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from oxmutate.languages.python import find_mutants
from oxmutate.source import Source


def mutants(text):
    return find_mutants(Source("example.py", dedent(text)))


def replacements(text, mutator):
    return {mutant.replacement for mutant in mutants(text) if mutant.mutator == mutator}


@pytest.mark.parametrize(
    ("text", "mutator", "expected"),
    [
        ("a >= b", "EqualityOperator", {"a > b", "a < b"}),
        ("a < b == c", "EqualityOperator", {"a <= b == c", "a >= b == c", "a < b != c"}),
        ("(a) is not (  # not (\n b)", "EqualityOperator", {"(a) is (  # not (\n b)"}),
        ("a + b * c", "ArithmeticOperator", {"a - b * c", "b / c"}),
        ("'a' + b", "ArithmeticOperator", set()),
        ("a & b", "BitwiseOperator", {"a | b"}),
        ("a and b and c", "LogicalOperator", {"a or b or c"}),
        ("x = not a, True", "BooleanLiteral", {"a", "False"}),
        ("-a", "UnaryOperator", {"+a"}),
        ("x = [a for a in b if a]", "ConditionalExpression", {"True", "False"}),
        ("while a: b", "ConditionalExpression", {"False"}),
        ("x = 1, 0.5, 0o755, 1e999", "NumberLiteral", {"2", "1.5", "0o756"}),
        ("x = f'{a}', b'a', ''", "StringLiteral", {'""', 'b""', '"oxmutate was here"'}),
        ("x = [a], {a}", "ArrayDeclaration", {"()", "[]", "set()"}),
        ("x = {a: b}", "ObjectLiteral", {"{}"}),
        ("a //= b", "AssignmentOperator", {"a *= b"}),
        ("a.b = c", "AssignmentValue", {"None"}),
        ("def f():\n g()\n return a", "ReturnValue", {"None"}),
        ("async def f():\n await g()\n return a", "CallExpression", {"pass"}),
        ("x = min(a.lower(), abs(b))", "MethodExpression", {"max(a.lower(), abs(b))", "a.upper()", "(b)"}),
        ("x = lambda: a", "ArrowFunction", {"None"}),
        ("for a in b:\n continue\nwhile a:\n break", "LoopControl", {"break"}),
        ("def f():\n yield a", "BlockStatement", {"yield from ()"}),
        ("match a:\n case 1 | {2: _} | -3: pass", "NumberLiteral", {"2"}),
    ],
)
def test_each_mutator(text, mutator, expected):
    assert replacements(text, mutator) == expected


def test_docstrings_types_and_stubs_are_left_alone():
    assert not mutants('''\
        """A module."""
        __all__ = ["f"]
        T = TypeVar("T", bound="X")
        Mode = Literal["r", "w"]
        Pair: TypeAlias = "tuple[int, int]"
        if TYPE_CHECKING:
            a = 1
        class A:
            """A class."""
            size: Annotated[int, 3] = cast("int", b)
            @overload
            def f(self, a: "int" = 1) -> "str": ...
            def f(self, a: Literal[1]) -> "A | None":
                """A method."""
        ''')


AWKWARD = """\
é = "😀"; x = é if[1]else"b"
@register(1)
@ (
  other)
async def f(a=-1, *b):
    @wraps(a)
    def g(): return"x"
    async for c in a:
        if (d := c) > 1 or not(c): yield c, *b
class A:
\tif x:
\t\tclass B:
\t\t\t@property
\t\t\tdef g(self): return super().g[1, 2:3] ** -2 \\
  + 1
def h():
    n = [m := 1]
    def k():
        nonlocal m
        m += 0x1f.real
    match n, m:
        case [True, *_] | {"k": 1+2j} | A(b=-1) if n: return f"{n!r:>{m + 1}}" 'x'
"""


@pytest.mark.parametrize(
    "text",
    [AWKWARD, AWKWARD.replace("\n", "\r\n"), Path(shutil.__file__).with_name("fnmatch.py").read_text()],
    ids=["awkward", "CRLF", "fnmatch"],
)
def test_every_mutant_compiles_differs_and_has_a_hint(text):
    found = find_mutants(Source("example.py", text))
    trees = [ast.dump(ast.parse(each)) for each in (text, *(mutant.mutated() for mutant in found))]
    assert len(set(trees)) == len(trees) > 30
    for mutant in found:
        compile(mutant.mutated(), "example.py", "exec")
        assert mutant.hint.startswith(("test ", "assert "))


def functions_in(code):
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            yield constant.co_qualname, constant.co_firstlineno, constant.co_freevars
            yield from functions_in(constant)


def test_a_function_compiled_alone_keeps_its_name_line_and_closure():
    for mutant in mutants(AWKWARD):
        if function := mutant.function:
            whole, alone = (
                {
                    found
                    for found in functions_in(compile(text, "example.py", "exec"))
                    if found[1] == function.first_line
                }
                for text in (mutant.mutated(), mutant.mutated_function())
            )
            assert whole == alone != set()


def test_a_hint_names_the_boundary_and_a_scope_names_the_method():
    found = mutants("class Retry:\n def again(self, attempt):\n  return attempt >= self.limit")
    (mutant,) = (each for each in found if each.replacement == "attempt > self.limit")
    assert mutant.hint == "test the boundary, where `attempt` equals `self.limit`"
    assert mutant.scope == "Retry.again"


def test_ignore_comments():
    found = mutants("""\
        a = 1  # oxmutate: ignore only a log level
        b = 2, "x"  # noqa  # oxmutate: ignore[NumberLiteral] -- tuning
        c = 3  # pragma: no cover, no mutate
        d = 4, "# pragma: no mutate"
        # oxmutate: ignore for debugging

        @decorated(5)
        def f():
            g(6)
        # pragma: no mutate start
        e = 7
        # pragma: no mutate end
        if e:  # pragma: no mutate block
            e = 8
        h = 9  # oxmutate: ignore
        i = 10
        """)
    pragma = "pragma: no mutate"
    assert [m.ignored for m in found if m.mutator == "NumberLiteral"] == [
        *("only a log level", "tuning", pragma, None, "for debugging", "for debugging"),
        *(pragma, pragma, "no reason given", None),
    ]
    assert [m.ignored for m in found if m.original == '"x"'] == [None]


@pytest.mark.parametrize("text", ["def f(:", "a = '\0'", "a = " + "(" * 500])
def test_what_does_not_parse_is_a_syntax_error(text, tmp_path):
    with pytest.raises(SyntaxError):
        find_mutants(Source("example.py", text), tmp_path, sys.executable)


def test_the_projects_interpreter_gives_the_same_mutants_as_ours(tmp_path, monkeypatch):
    source = Source("example.py", AWKWARD + "z = ..., 1e999j, b'inf', None\n")
    expected = [dataclasses.astuple(mutant) for mutant in find_mutants(source)]

    def too_new(text, *args, parse=ast.parse, **options):
        return parse("(" if text == source.text else text, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(ast, "parse", too_new)
        found = find_mutants(source, tmp_path, sys.executable)
    assert [dataclasses.astuple(mutant) for mutant in found] == expected


def test_syntax_newer_than_our_python_is_parsed_by_the_projects(tmp_path):
    installed = filter(None, map(shutil.which, ("python3.12", "python3.13", "python3.14")))
    working = (
        p for p in installed if not subprocess.run([p, "-V"], capture_output=True, check=False).returncode
    )
    if not (newer := next(working, None)):
        pytest.skip("needs Python 3.12 or later")
    text = 'type Id = Literal[1]\ndef first[T: "A"](items: list[T]) -> T:\n    return f"{"é"}", items[0]\n'
    found = find_mutants(Source("example.py", text), tmp_path, newer)
    assert {mutant.replacement for mutant in found} == {"pass", "()", '""', "1"}
