"""Split a source into its functions' bodies and the rest, since each can change on its own."""

from oxmutate.language import Function, Outline
from oxmutate.languages.javascript.layout import is_test
from oxmutate.languages.javascript.syntax import FUNCTIONS, parse
from oxmutate.source import Source


def outline(source: Source) -> Outline:
    root = parse(source.path, source.text.encode()).root_node
    # A test runner hoists calls such as `vi.mock` out of functions that never run.
    if root.has_error or is_test(source.path):
        raise SyntaxError("it counts whole")
    top: list[str] = []
    functions, pending, at = [], [root], 0
    while pending:
        node = pending.pop()
        if node.type not in FUNCTIONS or not (body := node.child_by_field_name("body")):
            pending += reversed(node.named_children)
            continue
        first, start, end = map(source.offset_of_byte, (node.start_byte, body.start_byte, body.end_byte))
        lines = range(source.line_of(first), source.line_of(end) + 1)
        # Many have no name, and a number changes only when the top does.
        functions.append(Function(str(len(top)), lines, range(start, end), source.text[first:end]))
        top.append(source.text[at:start])
        at = end
    return Outline("\0".join(["top", *top, source.text[at:]]), functions)
