from hypothesis import given
from hypothesis import strategies as st

from oxmutate.source import Position, Source


def test_columns_count_utf16_units_and_every_kind_of_line_end_ends_a_line():
    source = Source("a.py", "a\r\nb\rc\x0c\n'😀é' + x")
    assert source.position(source.text.index("x")) == Position(4, 9)


def test_a_bom_is_not_part_of_the_text(tmp_path):
    (tmp_path / "a.py").write_bytes(b"\xef\xbb\xbfx = 1\r\n")
    assert Source.read(tmp_path, "a.py").text == "x = 1\r\n"


@given(st.lists(st.sampled_from(["a", "é", "€", "😀", "\n", "\r\n", "\x0c"]), max_size=12), st.data())
def test_every_way_to_name_a_place_leads_to_the_same_offset(pieces, data):
    before = "".join(pieces[: data.draw(st.integers(0, len(pieces)))])
    source, offset = Source("a", "".join(pieces)), len(before)
    assert source.offset(source.position(offset)) == offset
    assert source.offset_of_byte(len(before.encode())) == offset
    assert source.offset_of_utf8(before.count("\n") + 1, len(before.split("\n")[-1].encode())) == offset
