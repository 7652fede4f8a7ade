import pytest

from tests.support.programs import git, run, run_json
from tests.support.workspace import initialised

C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}


@pytest.mark.parametrize("env", [C_LOCALE, {"PYTHONIOENCODING": "ascii"}])
@pytest.mark.parametrize("program", ["oxwatch", "oxy", "oxmutate"])
def test_every_program_prints_any_text_in_any_locale(program, env):
    done = run(program, "--json", "--é✓", env=env)
    assert (done.returncode, "é✓" in done.stdout) == (2, True), done.stderr


def test_accents_in_arguments_survive_the_c_locale(tmp_path):
    work = initialised(tmp_path)
    work.write("café")
    made = run_json("oxy", "commit", "-m", "Café", "café", cwd=work.path, env=C_LOCALE)
    assert (made["files"][0]["path"], git(work.path, "log", "--format=%s")) == ("café", "Café")
