import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oxkit import OxError
from oxy.git import Repository
from oxy.revsets import select

#   A - B - C - M - N   main, @
#        \     /
#         D - E - F     topic-x
PARENTS = {"A": "", "B": "A", "C": "B", "D": "B", "E": "D", "M": "CE", "F": "E", "N": "M"}
REFS = {"heads/main": "N", "heads/topic-x": "F", "remotes/origin/main": "C", "tags/v1.0": "B"}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """All in one second, so that only ancestry can order it."""
    path, script = tmp_path_factory.mktemp("graph"), ""
    for name, parents in PARENTS.items():
        who = "Teammate <mate@example.com>" if name in "DEF" else "Test User <user@example.com>"
        script += f"commit refs/heads/main\nmark :{ord(name)}\ncommitter {who} 1700000000 +0000\n"
        script += f"data <<.\n{name}\n\nBody of {name.lower() * 3}\n.\n"
        script += "".join(f"{word} :{ord(p)}\n" for word, p in zip(("from", "merge"), parents, strict=False))
    script += "".join(f"reset refs/{ref}\nfrom :{ord(name)}\n" for ref, name in REFS.items())
    subprocess.run(["git", "init", "-qb", "main", path], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input=script.encode(), check=True)
    return Repository.open(path)


def names(repo, revset, limit=None):
    return "".join(commit.subject for commit in repo.objects.commits(select(repo, revset, limit)))


SELECTIONS = {
    "@": "N",
    "@--": "CE",
    "v1.0+": "CD",
    "topic-x-": "E",
    "::topic-x": "ABDEF",
    "..v1.0": "AB",
    "topic-x-::": "EFMN",
    "v1.0::topic-x": "BDEF",
    "(trunk() | topic-x)::@": "CMN",
    "topic-x::@": "",
    "trunk()..@": "DEMN",
    "topic-x..": "CMN",
    "main@origin | origin/main | refs/remotes/origin/main": "C",
    "~::@": "F",
    "::@ ~ ::topic-x": "CMN",
    "::@ & ::topic-x": "ABDE",
    "@ | @- & none()": "N",
    "all() ~ mine() ~ topic-x": "DE",
    "HEAD~2": "C",
    "HEAD~1000": "",
    "HEAD~2..HEAD^": "DEM",
    "@^^2": "E",
    "main~topic-x": "N",
    "bookmarks()": "FN",
    "bookmarks(topic-*)": "F",
    "remote_bookmarks(main, origin) | tags()": "BC",
    "author(Teammate) & ::@": "DE",
    'author("mate@example.com") | merges()': "DEFM",
    'description("ccc")': "C",
    "description(substring-i:'BODY OF D')": "D",
    'description(regex:"^[AB]") & ~subject(exact:A)': "B",
    "heads(all())": "FN",
    "roots(trunk()..)": "D",
    "ancestors(@, 2)": "MN",
    "latest(::@)": "N",
    "present(absent) | @": "N",
    "sealed() | via(claude)": "",
    "::": "ABCDEFMN",
}


def test_selections(repo):
    assert {revset: "".join(sorted(names(repo, revset))) for revset in SELECTIONS} == SELECTIONS


@pytest.mark.parametrize("revset", ["all()", "::@", "bookmarks() | tags() | @--", "~merges()"])
@pytest.mark.parametrize("limit", [None, 100])
def test_no_change_comes_before_its_child(repo, revset, limit):
    order = names(repo, revset, limit)
    assert all(
        order.find(parent) > order.index(name)
        for name in order
        for parent in PARENTS[name]
        if parent in order
    )


def test_every_commit_id_prefix_is_resolved_or_called_ambiguous(repo):
    ids = select(repo, "all()")
    for prefix in {id[:length] for id in ids for length in (1, 4, 40)}:
        matching = [id for id in ids if id.startswith(prefix)]
        if len(matching) == 1:
            assert select(repo, prefix) == matching
        else:
            with pytest.raises(OxError, match="more than one"):
                select(repo, prefix)


@pytest.mark.parametrize(
    ("revset", "words"),
    [
        ("", "needs a name"),
        ("(@", "needs `)`"),
        ("@ @", "column 3"),
        ("--all", "needs a name"),
        ("mian", "did you mean main"),
        ("bookmark()", "bookmarks"),
        ("author()", "author(pattern)"),
        ('description(regex:"(")', "regular expression"),
        ('"main@{upstream}"', "no bookmark"),
        ("(" * 4000 + "@", "nested"),
        ("@|" * 6000, "longer"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_revset_says_what_is_wrong(repo, revset, words):
    with pytest.raises(OxError) as raised:
        select(repo, revset)
    assert words in str(raised.value)


TOKENS = [*"@-+|&~()^, \"'", "::", "..", "main", "2", "all()", "heads(", "author(", "glob:", "refs/"]


@given(st.lists(st.sampled_from(TOKENS), max_size=6).map("".join))
def test_any_text_selects_commits_or_is_refused(repo, revset):
    try:
        assert set(names(repo, revset)) <= set(PARENTS)
    except OxError as error:
        assert error.kind in ("revset", "not-found", "ambiguous")


def test_seals_select(work):
    mine, agents = work.commit("a").commit_id, work.agent("claude").commit("b").commit_id
    expected = {
        "sealed()": [agents, mine],
        "via(claude)": [agents],
        "via(codex)": [],
        "mine() ~ via()": [mine],
    }
    assert {revset: select(Repository.open(work.path), revset) for revset in expected} == expected
