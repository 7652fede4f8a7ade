"""Each shortcut must give the verdict of a whole fresh run, or give way to a slower one."""

from textwrap import dedent

import pytest
from werkzeug.security import generate_password_hash

from tests.support.mutation import write
from tests.support.python_projects import (
    NO_PLUGINS,
    by_change,
    mutate,
    needs,
    statuses,
    undetected,
)

AGE = "def is_adult(age):\n    return age >= 18\n"
AGE_SURVIVORS = {"2: age > 18": "Survived", "2: 19": "Survived"}
CHECK_AGE = "from age import is_adult\n\ndef test_age():\n    assert is_adult(30) and not is_adult(10)\n"


@pytest.fixture
def project(tmp_path):
    def make(**files):
        named = {name if "." in name else f"{name}.py": dedent(text) for name, text in files.items()}
        return write(tmp_path / "project", named)

    return make


def test_a_failure_that_needs_a_skipped_test_to_be_absent_is_no_kill(project):
    root = project(
        settings="""\
        state = dict()
        def level():
            if not state:
                state.update(level=int())
            return state.get(LEVEL)
        LEVEL = "level"  # pragma: no mutate
        """,
        test_settings="""\
        import time, settings
        def test_configures(tmp_path):
            settings.state["level"] = 0
            time.sleep(0.15)
        def test_reads():
            assert settings.level() == 0
        """,
    )
    mutate(root)
    assert statuses(root)["3: False"] == "Survived"
    assert statuses(root)["5: None"] == "Killed"


def test_closures_generators_and_methods_that_exist_already_get_the_mutant(project):
    root = project(
        live="""\
        from __future__ import annotations
        def doubled(function):
            def wrapper(value):
                return function(value) * 2
            return wrapper
        @doubled
        def same(value: Missing):
            return value
        def numbers():
            yield 1
            yield 5
        STREAM = numbers()
        next(STREAM)
        class Base:
            def size(self):
                return 3
        if Base:
            class Box(Base):
                __pad = 7
                @property
                def padded(self):
                    return super().size() + self.__pad
        """,
        test_live="""\
        import live
        def test_all():
            assert live.same(4) == 8
            assert next(live.STREAM) == 5
            assert live.Box().padded == 10
        """,
    )
    mutate(root)
    assert undetected(root) == {"10: 2": "Survived", "17: True": "Survived"}


def test_parameters_that_come_from_the_mutated_code_are_collected_again(project):
    words = ", ".join(f'"{word}"' for word in "abcdefghijkl")
    root = project(
        words=f"WORDS = [\n{words}]\nLIMIT = 3\nUNCHECKED = 8\n",
        test_words="""\
        import pytest, words
        @pytest.mark.parametrize("size", [1, words.LIMIT])
        @pytest.mark.parametrize("word", words.WORDS)
        def test_word(word, size):
            assert word and size <= 3
        """,
    )
    mutate(root)
    assert undetected(root) == {"1: []": "Survived", "4: 9": "Survived"}
    assert by_change(root)["3: 4"]["killer"] == "test_word[a-3]"


def test_pytests_own_hooks_still_decide(project, tmp_path_factory):
    root = project(
        notes="""\
        import logging, warnings
        def old(quiet):
            if not quiet:
                warnings.warn(str())
        def log(value):
            logging.warning("%s", value)
        class Handle:
            def __del__(self):
                assert 1
                assert not 0
        def broken():
            return 1
        def double(value):
            '''
            >>> double(2)
            4
            '''
            return value * 2
        """,
        test_notes="""\
        import pytest, notes
        def test_warns_not():
            notes.old(True)
        def test_logs():
            notes.log(1)
        def test_frees():
            notes.Handle()
        @pytest.mark.xfail(strict=True)
        def test_known_fault():
            assert notes.broken() == 2
        """,
        **{"pytest.ini": "[pytest]\nfilterwarnings = error\naddopts = --doctest-modules --cov=notes\n"},
    )
    # As if pytest-cov were not installed, which must not make its option an error.
    (site := tmp_path_factory.mktemp("site")).joinpath("sitecustomize.py").write_text(
        "import sys\nsys.modules['pytest_cov'] = None\n"
    )
    mutate(root, env={**NO_PLUGINS, "PYTHONPATH": site})
    verdicts = statuses(root)
    for change in ("3: True", '6: ""', "10: 1", "12: 2", "18: 3"):
        assert verdicts[change] == "Killed", change
    assert verdicts["3: False"] == verdicts["9: 2"] == verdicts["12: pass"] == "Survived"


def test_fixtures_keep_their_order_scope_and_teardown(project):
    root = project(
        store="def add(items):\n    items.append(1)\ndef drop(items):\n    items.pop(0)\n",
        test_store="""\
        import pytest, store
        @pytest.fixture(scope="module")
        def items():
            made = []
            yield made
            assert made == [5, 1]
        @pytest.fixture
        def balanced(items, count):
            yield
            assert len(items) == count
        @pytest.fixture(autouse=True)
        def padded(balanced, items):
            items.append(5)
            yield
            store.drop(items)
        @pytest.mark.parametrize("count", [1, 2])
        def test_add(items, count):
            store.add(items)
        """,
    )
    mutate(root)
    killers = {change: mutant["killer"] for change, mutant in by_change(root).items()}
    assert killers == {
        "2: pass": "test_add[1]",
        "2: 2": "test_add[2]",
        "4: pass": "test_add[1]",
        "4: 1": None,
    }


def test_every_way_to_skip_or_expect_failure_stays_in_a_warm_worker(project):
    root = project(
        age=AGE,
        test_age=CHECK_AGE,
        test_absent="import pytest\npytest.importorskip('absent')\n",
        test_module="import unittest\nraise unittest.SkipTest\n",
        test_ways="""\
        import pytest, unittest
        @pytest.fixture
        def absent():
            pytest.skip()
        def test_by_fixture(absent):
            assert False
        def test_expected():
            pytest.xfail()
        @pytest.mark.parametrize("n", [pytest.param(0, marks=pytest.mark.xfail), 1])
        def test_marked(n):
            assert n
        @pytest.mark.parametrize("n", [])
        def test_no_parameters(n):
            assert False
        class TestOld(unittest.TestCase):
            @unittest.expectedFailure
            def test_expected(self):
                self.fail()
        """,
    )
    assert not mutate(root)["warnings"]
    assert undetected(root) == AGE_SURVIVORS


def test_an_import_hook_compiles_the_mutant_itself(project):
    root = project(
        age=AGE,
        test_age="""\
        from importlib.machinery import SourceFileLoader
        from importlib.util import module_from_spec, spec_from_loader
        class Doubling(SourceFileLoader):
            def source_to_code(self, data, path):
                return compile(data.replace(b"return age", b"return 2 * age"), path, "exec")
        def test_age():
            age = module_from_spec(spec_from_loader("age", loader := Doubling("age", "age.py")))
            loader.exec_module(age)
            assert age.is_adult(9)
        """,
    )
    assert "fresh process" not in mutate(root)["warnings"]
    assert set(statuses(root).values()) == {"Killed"}


def test_a_projects_own_hook_and_xdist_options_are_honoured(project):
    root = project(
        age=AGE,
        test_age="from age import is_adult\ndef test_age():\n    print(is_adult(18))\n",
        conftest="""\
        import pytest
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport(item, call):
            report = (yield).get_result()
            if call.when == "call" and "True" not in report.capstdout:
                report.outcome = "failed"
        """,
        **{"pytest.ini": "[pytest]\naddopts = -p xdist.plugin -n 2 --dist loadfile\n"},
    )
    mutate(root)
    assert set(statuses(root).values()) == {"Killed"}


def test_a_test_that_reads_the_source_kills_code_that_never_runs(project):
    root = project(
        age=AGE,
        test_text="""\
        import inspect, age
        def test_text():
            assert ">=" in inspect.getsource(age.is_adult)
        """,
    )
    mutate(root)
    assert undetected(root) == {"2: 19": "NoCoverage"}


def test_a_traceback_shows_the_right_line_below_a_mutant_that_is_shorter(project):
    root = project(
        faults="def idle(a):\n    b = a\n    del b\n\ndef fail():\n    raise KeyError\n",
        test_faults="""\
        import faults, traceback
        def test_traceback():
            faults.idle(1)
            try:
                faults.fail()
            except KeyError:
                assert "raise KeyError" in traceback.format_exc()
        """,
    )
    mutate(root)
    assert statuses(root)["2: pass"] == "Survived"


def test_a_checker_in_a_subprocess_kills_code_that_never_runs(project):
    root = project(
        age=AGE,
        test_lint="""\
        import subprocess
        def test_lint():
            subprocess.run(["grep", ">= 1", "age.py"], check=True)
        """,
    )
    mutate(root)
    assert undetected(root) == {"2: 19": "NoCoverage"}


def test_a_test_that_objects_to_probes_still_judges(project):
    root = project(
        age=AGE,
        test_code="""\
        from age import is_adult
        def test_code():
            assert not is_adult.__code__.co_names and 18 in is_adult.__code__.co_consts
            assert is_adult(30)
        """,
    )
    mutate(root)
    assert set(undetected(root)) == {"2: age > 18"}


def test_files_that_a_test_leaves_reach_later_tests_but_no_other_mutant(project):
    root = project(
        age=AGE,
        test_files="""\
        import os, random, tempfile
        from age import is_adult
        random.seed(1)
        def test_writes():
            os.mkdir("made")
            os.mkdir(os.path.join(tempfile.gettempdir(), "made"))
        def test_age():
            assert os.path.isdir("made") and random.random() == random.Random(1).random()
            assert is_adult(30) and not is_adult(10)
        """,
    )
    result = mutate(root)
    assert undetected(root) == AGE_SURVIVORS
    assert not result["warnings"]
    assert not (root / "made").exists()


def test_a_suite_that_uses_a_fixed_path_outside_gets_one_worker(project, outside):
    root = project(
        age=AGE,
        test_age=CHECK_AGE
        + dedent(f"""\
        def test_lock():
            import os, time
            os.close(os.open({str(outside / "lock")!r}, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
            time.sleep(0.1)
            os.unlink({str(outside / "lock")!r})
        """),
    )
    assert "one" in mutate(root, workers=2)["warnings"]
    assert undetected(root) == AGE_SURVIVORS


def test_a_flaky_test_marks_its_mutants_and_kills_none_by_chance(project, outside):
    root = project(
        age=AGE + "def is_even(number):\n    return not number & 1\n",
        test_age=f"""\
        import os
        from age import is_adult, is_even
        def test_even():
            assert is_even(2)
        def test_every_other_time():
            assert is_adult(30) and not is_adult(10)
            with open({str(outside / "runs")!r}, "a") as file:
                file.write(".")
                file.flush()
                assert file.tell() % 2
        """,
    )
    mutate(root, workers=2)
    mutants = by_change(root)
    assert (mutants["2: age > 18"]["status"], mutants["2: age > 18"]["flaky"]) == ("Survived", True)
    assert mutants["2: age < 18"]["status"] == "Killed"
    assert not mutants["4: number | 1"].get("flaky")


def test_one_failure_of_a_test_that_waits_is_no_kill(project, outside):
    root = project(
        age=AGE,
        test_age=f"""\
        import os, time
        from age import is_adult
        def test_age():
            time.sleep(0.01)
            assert is_adult(30) and not is_adult(10)
            if is_adult(19) > is_adult(18) and not os.path.exists(mark := {str(outside / "mark")!r}):
                open(mark, "w").close()
                raise TimeoutError
        """,
    )
    mutate(root)
    assert undetected(root) == AGE_SURVIVORS
    assert any(mutant.get("flaky") for mutant in by_change(root).values())


def test_what_one_mutant_leaves_for_a_subprocess_kills_no_other(project):
    root = project(
        age=AGE,
        test_age="""\
        import os, subprocess
        from age import is_adult
        def test_age():
            assert is_adult(30) and not is_adult(10)
            subprocess.run(["test", "!", "-e", "__pycache__/stale"], check=True)
            if not is_adult(18):
                os.makedirs("__pycache__/stale")
        """,
    )
    mutate(root)
    assert undetected(root) == AGE_SURVIVORS


def test_a_suite_that_shuffles_itself_is_run_whole(project):
    tests = "".join(f"def test_idle_{n}():\n    pass\n" for n in range(30))
    root = project(
        age=AGE,
        test_age=CHECK_AGE + tests,
        conftest="import random\ndef pytest_collection_modifyitems(items):\n    random.shuffle(items)\n",
    )
    mutate(root)
    assert undetected(root) == AGE_SURVIVORS
    assert by_change(root)["2: age < 18"]["killer"] == "test_age"


def test_mutants_that_end_the_process_or_keep_it_alive(project):
    root = project(
        life="""\
        import os, threading
        def leave(code):
            if code is not None:  # oxmutate: ignore[EqualityOperator]
                os._exit(code or int())
        def crash(really):
            return really and os.abort()
        def wait():
            done = threading.Event()
            threading.Thread(target=done.wait).start()  # pragma: no mutate
            done.set()
        """,
        test_life="import life\ndef test_life():\n    life.leave(None), life.crash(False), life.wait()\n",
    )
    mutate(root)
    verdicts = statuses(root)
    assert verdicts["3: True"] == "Survived"
    assert verdicts["6: really or os.abort()"] == "Killed"
    assert verdicts["10: pass"] == "Timeout"


def test_assertions_are_rewritten_as_pytest_does_it(project):
    # pytest keeps each part of an assertion alive, so a second object cannot get the first one's id.
    root = project(
        fresh="KEPT = list()\n\ndef get(keep): return KEPT if keep else list(KEPT)\n",
        test_message="""\
        import fresh, pytest
        def test_same_object():
            assert id(fresh.get(True)) == id(fresh.get(True))
        def test_message():
            with pytest.raises(AssertionError, match="1 == 0"):
                assert len("a") == 0
        """,
    )
    assert not mutate(root)["warnings"]
    assert by_change(root)["3: False"]["killer"] == "test_same_object"


def test_an_unknown_major_version_of_pytest_gets_fresh_processes(project, tmp_path):
    root = project(
        age="def limit():\n    return 18\n", test_age="import age\ndef test_it():\n    assert age.limit()\n"
    )
    site = write(tmp_path / "site", {"sitecustomize.py": "import pytest\npytest.__version__ = '99.0.0'\n"})
    result = mutate(root, env={**NO_PLUGINS, "PYTHONPATH": site})
    assert "slow because oxmutate does not know this version of pytest" in result["warnings"]
    assert undetected(root) == {"2: 19": "Survived"}


def test_werkzeugs_quick_hashes_still_tell_passwords_apart(project):
    needs("werkzeug")
    known = generate_password_hash("old")
    root = project(
        users="""\
        from werkzeug.security import check_password_hash, generate_password_hash
        def register(password):
            return generate_password_hash(password.strip())
        def may_enter(stored, password):
            return check_password_hash(stored, password) or False
        """,
        test_users=f"""\
        from users import may_enter, register
        def test_new():
            assert may_enter(stored := register("a"), "a") and not may_enter(stored, "b")
        def test_stored():
            assert may_enter("{known}", "old")
        """,
    )
    mutate(root)
    quick = statuses(root)
    assert quick["5: True"] == "Killed"
    mutate(root, "--no-shortcut", "quick-hashing")
    assert statuses(root) == quick
