import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oxwatch.client.lines import Lines, Overlong, id_of_unreadable
from oxwatch.limits import MESSAGE_BYTES


@given(st.lists(st.text("ab\n").map(str.encode)))
def test_lines_do_not_depend_on_how_they_arrive(chunks):
    lines = Lines()
    assert [line for chunk in chunks for line in lines.feed(chunk)] == b"".join(chunks).split(b"\n")[:-1]


@pytest.mark.parametrize("id", [7, "seven"])
@pytest.mark.parametrize(
    "order", ["jsonrpc id method params", "method params jsonrpc id", "params id jsonrpc"]
)
def test_an_overlong_line_keeps_its_id_and_spoils_no_other(id, order):
    members = {
        "jsonrpc": "2.0",
        "id": id,
        "method": "tools/call",
        "params": {"id": 1, "x": "x" * MESSAGE_BYTES},
    }
    data = json.dumps({key: members[key] for key in order.split()}).encode() + b"\nnext\n"
    lines = Lines()
    long, following = (
        line for at in range(0, len(data), 2**20) for line in lines.feed(data[at : at + 2**20])
    )
    assert (type(long), id_of_unreadable(long), following) == (Overlong, id, b"next")


def test_an_id_inside_the_payload_is_not_taken_for_the_messages():
    assert id_of_unreadable(b'{"method":"notify","params":{"id":1,"other":{"id":2}}}') is None
