"""A test is skipped for a mutant only if a witness saw that the mutant would have changed nothing in it."""

import random
from collections import defaultdict
from dataclasses import replace
from textwrap import dedent

import pytest

from oxmutate.languages.python import find_mutants
from oxmutate.runners.python.witnesses import place_witnesses
from oxmutate.runners.python.worker.probes import HITS
from oxmutate.runners.python.worker.witness import WITNESS, Witness
from oxmutate.source import Source
from tests.support.mutation import write
from tests.support.python_projects import by_change, mutate

LEAVES = ["a", "b", "a", "b", "0", "1", "''", "'x '", "None", "self.__own", "self.noisy", "self.absent"]
FORMS = [
    *("({} and {})", "({} or {})", "{} and {} or {}", "(not {})", "({} if {} else {})", "({} is {})"),
    *("({} < {})", "({} == {})", "({} <= {} <= {})", "({} in {})", "({} + {})", "({} * {})", "(-{})"),
    *("({})[{}]", "({})[{}:]", "len({})", "isinstance({}, int)", "min({}, {})", "({}).strip()", "[{}, {}]"),
    *("({}).get({})", "note({})", "[{} for b in (a, b) if {}]", "(lambda: {})()", "({}\n  # é\n  or {})"),
]
STATEMENTS = ["return {}", "if {}:\n            note(1)", "self.kept = {}", "note({}, k={})", "a[{}] = b"]


class Noisy:
    """Whatever is asked of it is on record."""

    def __init__(self, log):
        self.log = log

    def __repr__(self):
        return "noisy"


for name in ("bool", "len", "eq", "lt", "contains", "getitem", "add", "neg", "hash", "getattr"):
    answer = False if name == "bool" else 0
    setattr(Noisy, f"__{name}__", lambda self, *_, n=name, it=answer: self.log.append(n) or it)


def values(log):
    plain = [0, 1, -0.0, True, None, "", " x", (), [1], {"x ": 0}, defaultdict(int), iter([0, 1])]
    return [*plain, Noisy(log), [Noisy(log)]]


def expression(choices, depth):
    if not depth or choices.random() < 0.2:
        return choices.choice(LEAVES)
    form = choices.choice(FORMS)
    return form.format(*(expression(choices, depth - 1) for _ in range(form.count("{}"))))


def behaviour(code, picks, hits):
    """All that anyone could see of one call."""
    log = []
    names = {HITS: hits, WITNESS: Witness(hits), "note": lambda *a, **k: log.append(repr((a, k)))}
    exec(code, names)
    box, own = names["Box"](), values(log)
    box._Box__own, a, b = (own[pick] for pick in picks)
    try:
        result = box.method(a, b)
    except Exception as error:
        result = type(error)
    shown = repr([result, vars(box), own[:11], own[11].__length_hint__(), log])
    return shown.replace(repr(own[11]), "")


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_a_mutant_that_no_witness_minds_behaves_as_the_original_and_witnesses_change_nothing():
    choices, cleared, minded = random.Random(0), 0, 0
    for _ in range(150):
        statement = choices.choice(STATEMENTS).format(*(expression(choices, 3) for _ in range(2)))
        text = f"class Box:\n    def method(self, a, b):\n        {statement}\n"
        text += "    noisy = property(lambda self: note('read'))\n"
        mutants = [replace(it, id=str(n)) for n, it in enumerate(find_mutants(Source("box.py", text)))]
        witnesses = place_witnesses(mutants, 0)
        original, witnessed = (compile(it, "", "exec") for it in (text, witnesses.texts.get("box.py", text)))
        watched = [(witnesses.probes[it.id], it) for it in mutants if it.id in witnesses.probes]
        for _ in range(4):
            picks, hits = [choices.randrange(14) for _ in range(3)], bytearray(len(mutants))
            usual = behaviour(original, picks, hits)
            assert behaviour(witnessed, picks, hits) == usual, text
            for probe, mutant in watched:
                minded += hits[probe]
                if not hits[probe]:
                    cleared += 1
                    assert behaviour(compile(mutant.mutated(), "", "exec"), picks, hits) == usual, text
    assert min(cleared, minded) > 300


def test_only_the_tests_that_a_mutant_changes_run_for_it_and_all_still_cover_it(tmp_path):
    (runs := tmp_path / "runs").mkdir()
    source = """\
    def label(n):
        if n == 7 or n == 8 or n == 9 or n == 10:
            return "odd"
        return "usual"
    AT_IMPORT = label(1)
    def later(n):
        return (n == 5 for _ in "a")
    def share(n):
        return 1 / (n * 1 == 1)
    """
    tests = f"""\
    import builtins, os, random, subprocess, sys, traceback, pytest, labels
    PENDING = list()
    def test_slow_and_usual():
        os.mkfifo(f"{runs}/{{os.getpid()}}")
        sum(range(3_000_000))
        assert labels.label(2) == "usual"
    def test_seven():
        assert labels.label(7) == "odd"
    def test_makes():
        PENDING.append(labels.later(5))
    def test_uses():
        labels.later(0)
        assert next(PENDING[0])
    """
    others = """\
    def test_quotes():
        with pytest.raises(ZeroDivisionError) as caught:
            labels.share(0)
        assert "n * 1" in "".join(traceback.format_tb(caught.tb))
    SERVICE = "import sys, labels; [print(labels.label(int(line))) for line in sys.stdin]"
    @pytest.fixture(scope="module")
    def child():
        with subprocess.Popen([sys.executable, "-uc", SERVICE], stdin=-1, stdout=-1, bufsize=0) as child:
            child.stdin.write(b"1\\n")
            child.stdout.readline()
            os.set_blocking(child.stdout.fileno(), False)
            yield child
    def test_starts_a_child(child):
        pass
    def test_in_a_child(child):
        child.stdin.write(b"10\\n")
        while not (answer := child.stdout.read(4)):
            pass
        assert answer.startswith(b"o")
    def test_by_luck():
        random.random()
        n = 7 if hasattr(builtins, "__oxmutate_witness__") else 9
        assert labels.label(n) == "odd"
    """
    root = write(tmp_path / "project", {"labels.py": dedent(source), "test_labels.py": dedent(tests)})
    ran = mutate(root, "--concurrency", 1)["data"]["ran"]
    mutants = by_change(root)
    assert mutants["2: 8"]["killer"] == "test_seven"
    assert (mutants["2: 11"]["status"], len(mutants["2: 11"]["covering"])) == ("Survived", 4)
    assert mutants["7: 6"]["killer"] == "test_uses"
    assert len(list(runs.iterdir())) < ran

    write(root, {"test_labels.py": dedent(tests) + dedent(others)})
    mutate(root)
    assert by_change(root)["2: 11"]["killer"] == "test_in_a_child"
    assert by_change(root)["9: n / 1"]["killer"] == "test_quotes"
    assert by_change(root)["2: 10"]["killer"] == "test_by_luck"
