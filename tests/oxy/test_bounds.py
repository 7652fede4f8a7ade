import json

from hypothesis import given
from hypothesis import strategies as st

from oxy.bounds import shrink

texts = st.builds(str.__mul__, st.sampled_from(["a", "é", "\x1b", "😀"]), st.sampled_from([1, 100, 30_000]))
rows = st.builds(
    list.__mul__,
    st.lists(st.fixed_dictionaries({"id": st.just("x"), "text": texts}), max_size=2),
    st.sampled_from([1, 12]),
)


@given(st.fixed_dictionaries({"id": st.just("kept"), "count": st.integers(), "patch": texts, "rows": rows}))
def test_a_document_shrinks_to_its_budget_and_keeps_its_shape(document):
    small = shrink(document, 20_000)
    assert len(json.dumps(small)) <= 20_000
    assert (small["id"], small["count"], bool(small["rows"])) == (
        "kept",
        document["count"],
        bool(document["rows"]),
    )
    assert document["patch"].startswith(small["patch"].removesuffix("…"))
    assert all(row["id"] == "x" for row in small["rows"])
