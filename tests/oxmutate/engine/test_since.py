from tests.support.mutation import AGE, PRICE, WEAK_TEST, age_project, commit_all, mutants_in, oxmutate, write
from tests.support.programs import commit_file, git

SENIOR = "def is_senior(age):\n    return age >= 65\n"


def lines_run(root, ref):
    oxmutate(root, "run", "--since", ref)
    return {(m["file"], m["location"]["start"]["line"]) for m in mutants_in(root).values()}


def test_only_lines_changed_since_the_merge_base_are_run_committed_or_not(tmp_path):
    root = commit_all(age_project(tmp_path, {"price.py": PRICE + SENIOR}))
    git(root, "branch", "topic")
    commit_file(root, "age.py", AGE.replace("18", "21"))
    git(root, "switch", "-q", "topic")
    commit_file(root, "age.py", AGE + SENIOR)
    write(root, {"price.py": PRICE.replace("price + tax", "tax + price") + SENIOR, "né w.py": "x = 1\n"})
    index = (root / ".git/index").read_bytes()
    assert lines_run(root, "main") == {("age.py", 4), ("price.py", 2), ("né w.py", 1)}
    assert (root / ".git/index").read_bytes() == index


def test_a_moved_file_counts_only_for_its_edits_in_a_project_below_the_repository(tmp_path):
    root = age_project(tmp_path / "packages/age", {"price.py": PRICE + "# " * 50 + "\n" + SENIOR})
    commit_all(tmp_path)
    git(root, "mv", "price.py", "cost.py")
    moved = (root / "cost.py").read_text().replace("65", "67")
    write(root, {"cost.py": moved, "tests/test_age.py": WEAK_TEST.replace("price", "cost")})
    assert lines_run(root, "HEAD") == {("cost.py", 5)}


def test_no_change_passes_any_gate_and_an_unknown_ref_does_not(tmp_path):
    root = commit_all(age_project(tmp_path))
    (root / "age.py").touch()
    data = oxmutate(root, "run", "--since", "HEAD", "--break", 100)["data"]
    assert (data["score"], data["ran"]) == (None, 0)
    for ref in ("nowhere", "--all", "^HEAD"):
        assert "no commit" in oxmutate(root, "run", f"--since={ref}", code=2)["error"]["message"]
