import json
import shutil

import pytest

from tests.support.mutation import (
    AGE,
    QUICK,
    STRONG_TEST,
    STRYKER,
    age_project,
    commit_all,
    mutant_that_becomes,
    mutants_in,
    oxmutate,
    read_report,
    write,
)
from tests.support.programs import git, run


@pytest.fixture
def project(tmp_path):
    return age_project(tmp_path / "my projét")


def test_a_run_scores_the_project_and_leaves_git_clean(project):
    data = oxmutate(commit_all(project), "run")["data"]
    counts, statuses = data["counts"], [m["status"] for m in mutants_in(project).values()]
    assert (counts["killed"], counts["survived"]) == (statuses.count("Killed"), statuses.count("Survived"))
    assert data["score"] == round(100 * counts["killed"] / len(statuses), 2)
    assert mutant_that_becomes(project, "age > 18")["status"] == "Survived"
    assert (project / data["html"]).is_file()
    assert git(project, "status", "--porcelain") == ""


def test_a_score_under_break_fails_with_the_result(project):
    failed = oxmutate(project, "run", "--break", 100, code=1)
    assert failed["error"]["kind"] == "score"
    assert run("oxmutate", "run", "--break", failed["data"]["score"], cwd=project).returncode == 0


def test_rechecking_after_a_new_test_kills_the_survivor_and_leaves_the_rest_stale(project):
    first = oxmutate(project, "run")["data"]["score"]
    before, id_ = mutants_in(project), mutant_that_becomes(project, "age > 18")["id"]
    data = oxmutate(write(project, {"tests/test_age.py": STRONG_TEST}), "run", "--id", id_)["data"]
    after = mutants_in(project)
    assert (data["ran"], [v["status"] for v in data["verdicts"]]) == (1, ["Killed"])
    assert (before.pop(id_)["status"], after.pop(id_)["status"]) == ("Survived", "Killed")
    assert after == {key: {**mutant, "stale": True} for key, mutant in before.items()}
    assert [past["score"] for past in oxmutate(project, "score")["data"]["history"]] == [first]


def test_ids_outlive_other_edits_and_kept_verdicts_of_changed_files_go_stale(project):
    oxmutate(project, "run")
    before, id_ = mutants_in(project), mutant_that_becomes(project, "age > 18")["id"]
    write(
        project, {"age.py": AGE.replace("is_adult", "may_vote") + AGE, "price.py": "total = lambda a, b: 7\n"}
    )
    assert [each["stale"] for each in oxmutate(project, "score")["data"]["files"]] == [True, True]

    oxmutate(project, "run", "--id", id_)
    after = mutants_in(project)
    assert {key for key in before if not after[key].get("stale")} == {id_}
    assert {after[key]["location"]["start"]["line"] for key in before if after[key]["file"] == "age.py"} == {
        4
    }
    assert {after[key]["status"] for key in after.keys() - before.keys()} == {"Pending"}

    gone = next(key for key, mutant in before.items() if mutant["file"] == "price.py")
    assert (
        oxmutate(project, "run", "--id", gone, code=2)["error"]["fix"]
        == "run `oxmutate run --mutate price.py`"
    )
    oxmutate(project, "run", "--mutate", "price.py")
    stale = {mutant["file"] for mutant in mutants_in(project).values() if mutant.get("stale")}
    assert stale == {"age.py"}


def test_mutate_in_the_settings_defines_the_whole_run(project):
    oxmutate(project, "run")
    oxmutate(write(project, {"pyproject.toml": '[tool.oxmutate]\nmutate = ["!price.py"]'}), "run")
    assert list(read_report(project)["files"]) == ["age.py"]


@pytest.mark.parametrize("last", [(STRYKER / "age.json").read_text(), '{"files'], ids=["foreign", "cut"])
def test_a_report_that_cannot_be_updated_is_replaced_with_a_warning(project, last):
    done = run(
        "oxmutate",
        "run",
        "--mutate",
        "price.py",
        cwd=write(project, {"reports/mutation/mutation.json": last}),
    )
    assert "not kept" in done.stderr
    assert list(read_report(project)["files"]) == ["price.py"]
    assert not (project / "reports/mutation/.gitignore").exists()


def test_a_bom_and_crlf_change_nothing(project):
    oxmutate(project, "run", "--mutate", "age.py")
    clean = mutants_in(project)
    oxmutate(write(project, {"age.py": "\ufeff" + AGE.replace("\n", "\r\n")}), "run", "--mutate", "age.py")
    assert mutants_in(project) == clean


def test_ignored_mutants_are_counted_beside_the_score(project):
    data = oxmutate(write(project, {"age.py": AGE.replace("18", "18  # pragma: no mutate")}), "run")["data"]
    assert data["score"] == 100
    assert data["counts"]["ignored"] > 0
    assert data["counts"]["ignored"] + data["counts"]["killed"] == data["counts"]["total"]


def test_a_file_that_cannot_be_mutated_is_named(project):
    write(project, {"latin.py": "x = 'é'".encode("latin-1"), "broken.py": "def (", "huge.py": "#" * 2**21})
    done = run("oxmutate", "run", "--mutate", "!age.py", cwd=project)
    assert done.returncode == 0
    assert all(
        cause in done.stderr for cause in ("latin.py is not UTF-8", "broken.py does not parse", "1 MiB")
    )
    assert oxmutate(project, "run", "--mutate", "latin.py", code=3)["error"]["kind"] == "source"


def test_the_suite_can_read_history_but_not_change_the_repository(project):
    git(commit_all(project), "tag", "v1")
    command = (
        f'test "$(git describe --tags)" = v1 && git ls-files | grep -q age.py && git tag -d v1 && {QUICK}'
    )
    env = {"GIT_DIR": project / ".git"}
    assert (
        oxmutate(project, "run", "--mutate", "price.py", "--test-command", command, env=env)["data"]["score"]
        == 100
    )
    assert git(project, "tag") == "v1"


def test_an_edit_during_the_run_does_not_reach_it(project):
    command = f"echo 'raise SystemExit(1)' > '{project}/age.py'; {QUICK}"
    oxmutate(project, "run", "--test-command", command)
    assert mutant_that_becomes(project, "age > 18")["status"] == "Survived"


def test_progress_goes_to_stderr_as_json_lines(project):
    done = run("oxmutate", "run", "--progress", "--json", cwd=project)
    last = json.loads(done.stderr.splitlines()[-1])
    assert last["done"] == last["total"] == json.loads(done.stdout)["data"]["ran"]


@pytest.mark.parametrize(
    ("flags", "code", "kind"),
    [
        (["--test-command", "false"], 3, "suite"),
        (["--mutate", "nothing/*"], 2, "usage"),
        (["--mutate", "tests"], 2, "usage"),
        (["--id", "0"], 2, "usage"),
        (["--id", "0", "--shard", "1/2"], 2, "usage"),
        (["--shard", "0/2"], 2, "usage"),
        (["--report-dir", "age.py"], 2, "usage"),
        (["--since", "main"], 3, "git"),
    ],
)
def test_a_run_that_cannot_work_says_why(project, flags, code, kind):
    assert oxmutate(project, "run", *flags, code=code)["error"]["kind"] == kind


def test_a_project_with_no_tests_or_no_sources_says_so(project):
    shutil.rmtree(project / "tests")
    (project / "oxmutate.config.json").unlink()
    assert oxmutate(project, "run", code=3)["error"]["kind"] == "no-tests"
    assert (
        oxmutate(write(project / "empty", {"notes.txt": ""}), "run", code=3)["error"]["kind"] == "no-sources"
    )
