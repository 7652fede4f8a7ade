import shutil

from tests.support.mutation import (
    AGE,
    STRONG_TEST,
    STRYKER,
    WEAK_TEST,
    age_project,
    commit_all,
    oxmutate,
    read_report,
    start_oxmutate,
    write,
)


def shard(root, index, count, *flags, code=0):
    oxmutate(root, "run", "--shard", f"{index}/{count}", "--report-dir", f"shards/{index}", *flags, code=code)
    return root / f"shards/{index}"


def test_shards_from_different_checkouts_merge_into_the_whole_run(tmp_path):
    root = age_project(tmp_path / "here", {"unused.py": "x = 1  # pragma: no mutate\ny = 2\n"})
    other = shutil.copytree(root, tmp_path / "there")
    with start_oxmutate(root, "run", "--shard", "3/3", "--report-dir", "shards/3"):
        parts = [root / "shards/3", shard(root, 1, 3), shard(other, 2, 3) / "mutation.json"]
    whole = oxmutate(root, "run", "--report-dir", "whole")["data"]
    merged = oxmutate(root, "merge", *parts, "--break", 100, code=1)["data"]
    assert read_report(root) == read_report(root, "whole")
    assert (merged["score"], merged["counts"]) == (whole["score"], whole["counts"])


def test_merge_refuses_anything_but_every_shard_of_one_run(tmp_path):
    root = age_project(tmp_path)

    def refusal(*parts, code):
        return oxmutate(root, "merge", *parts, code=code)["error"]

    first = shard(root, 1, 2)
    assert "missing: 2/2" in refusal(first, code=2)["message"]
    assert refusal(first, first, code=2)["kind"] == "repeated-shard"
    assert refusal(first, STRYKER / "age.json", code=2)["kind"] == "not-a-shard"
    assert refusal(first, "nowhere.json", code=3)["kind"] == "no-report"
    assert refusal(first, shard(root, 99, 99), code=2)["kind"] == "different-shards"
    for change in ({"age.py": AGE + "# later\n"}, {"age.py": AGE, "tests/test_age.py": STRONG_TEST}):
        assert refusal(first, shard(write(root, change), 2, 2), code=3)["kind"] == "different-sources"
    assert not (root / "reports").exists()


def test_merge_fails_the_gate_that_a_shard_failed(tmp_path):
    root = commit_all(age_project(tmp_path, {"tests/test_age.py": STRONG_TEST}))
    write(root, {"tests/test_age.py": WEAK_TEST.replace("assert total", "# ")})
    flags = ("--frozen-oracle", "HEAD")
    merged = oxmutate(root, "merge", *(shard(root, i, 2, *flags, code=1) for i in (1, 2)), code=1)
    assert merged["data"]["frozenOracle"] == oxmutate(root, "run", *flags, code=1)["data"]["frozenOracle"]
