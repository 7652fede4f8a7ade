import pytest

from oxmutate.language import find_noise
from oxmutate.languages.python import outline
from oxmutate.source import Source

MODULE = """\
import os
LIMIT = 3

class Cart:
    @cached
    def total(self, tax=1):
        "Adds up."
        return tax + 2
"""
TESTS = "import shop\n\ndef test_a():\n    assert shop.a()\n"
CLASS = "class TestShop:\n    @needs_a_network\n    def test_a(self): ...\n"
METHOD = "\n    def test_b(self): ...\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "matters_to_all"),
    [
        ("m.py", MODULE, MODULE.replace("+ 2", "+ 20\n\n# note"), False),
        ("m.py", MODULE, MODULE.replace("= 3", "= 4"), True),
        ("m.py", MODULE, MODULE.replace("tax=1", "tax=2"), True),
        ("m.py", MODULE, MODULE.replace("@cached", "@other"), True),
        ("m.py", MODULE, MODULE.replace("Adds", "Sums"), True),
        ("m.py", MODULE, MODULE.replace("return", "yield"), True),
        ("test_m.py", TESTS, TESTS + "\n@pytest.mark.slow\ndef test_b(): ...\nCASES = [1]\n", False),
        ("test_m.py", TESTS, TESTS + "\nshop.LIMIT = 4\n", True),
        ("test_m.py", TESTS, TESTS + "\n@pytest.fixture(autouse=True)\ndef f(): ...\n", True),
        ("test_m.py", CLASS, CLASS + METHOD, False),
        ("test_m.py", CLASS, CLASS + "\n    @registered" + METHOD, True),
        ("test_m.py", CLASS, CLASS + METHOD.replace("test_b", "setup_method"), True),
        ("test_m.py", "@collected\n" + CLASS, "@collected\n" + CLASS + METHOD, True),
        (
            "test_m.py",
            CLASS.replace("Shop", "Shop(Base)"),
            CLASS.replace("Shop", "Shop(Base)") + METHOD,
            True,
        ),
    ],
)
def test_only_an_edit_outside_the_functions_matters_to_all_that_load_a_file(
    path, before, after, matters_to_all
):
    old, new = outline(Source(path, before)), outline(Source(path, after))
    assert (old.top != new.top) is matters_to_all
    assert old != new


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        (
            "m.py",
            "if a:\n  self._log.info(b)\ncatalog.info(c)",
            {"a": "logging", "self._log.info(b)": "logging"},
        ),
        ("m.py", "raise E('no %s' % a, 404)", {"'no %s' % a": "messages"}),
        ("m.py", "if a and sys.platform == b: c()", {"sys.platform == b": "version-guards"}),
        ("m.js", "x = console.log(a)", {"console.log(a)": "logging"}),
        ("m.js", "throw new TypeError(`no ${a}`, 404)", {"`no ${a}`": "messages"}),
        ("m.js", "if (a && process.platform) b()", {"process.platform": "version-guards"}),
        ("m.py", "def (", {}),
    ],
)
def test_noise_is_told_from_the_code_around_it(path, text, found):
    assert {text[span.start : span.end]: span.kind for span in find_noise(Source(path, text))} == found
