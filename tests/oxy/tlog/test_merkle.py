from hashlib import sha256

from hypothesis import given
from hypothesis import strategies as st

from oxy.tlog.merkle import Frontier


def tree_hash(entries):
    """RFC 6962's recursive definition."""
    if len(entries) < 2:
        return sha256(b"".join(b"\x00" + entry for entry in entries)).digest()
    split = 1 << (len(entries) - 1).bit_length() - 1
    return sha256(b"\x01" + tree_hash(entries[:split]) + tree_hash(entries[split:])).digest()


@given(st.lists(st.lists(st.binary(max_size=3), max_size=12), max_size=8))
def test_appending_in_any_batches_gives_the_defined_root(batches):
    frontier = Frontier()
    for batch in batches:
        frontier = frontier.extended(batch)
    entries = [entry for batch in batches for entry in batch]
    assert (frontier.size, frontier.root) == (len(entries), tree_hash(entries))
    assert len(frontier.hashes) == len(entries).bit_count()
