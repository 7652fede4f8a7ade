from pathlib import Path

import pytest

from oxkit import OxError
from oxmutate.globs import matching

PATHS = ["a.py", "app/[id].ts", "app/i.ts", "src/a.py", "src/deep/b.py", "src/deep/c.js"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a.py", ["a.py"]),
        ("./src/a.py", ["src/a.py"]),
        ("/project/src/a.py", ["src/a.py"]),
        ("app/[id].ts", ["app/[id].ts"]),
        ("src/deep/", ["src/deep/b.py", "src/deep/c.js"]),
        ("src/*.py", ["src/a.py"]),
        ("src/**/*.py", ["src/a.py", "src/deep/b.py"]),
        ("src/**", ["src/a.py", "src/deep/b.py", "src/deep/c.js"]),
        ("*.js", ["src/deep/c.js"]),
        ("./*.py", ["a.py"]),
        ("src/deep/*.{js,py}", ["src/deep/b.py", "src/deep/c.js"]),
        ("sr", []),
        ("**/" * 200 + "nothing", []),
    ],
)
def test_a_pattern_chooses_files(pattern, expected):
    assert matching(pattern, PATHS, Path("/project")) == expected


def test_braces_that_multiply_without_bound_are_refused():
    with pytest.raises(OxError, match="alternatives"):
        matching("{a,b}" * 40, PATHS, Path("/project"))
