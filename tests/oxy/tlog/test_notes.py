import pytest

from oxy.seals.private_keys import OwnKey
from oxy.tlog.notes import checkpoint_text, open_note, sign_note

TEXT = checkpoint_text("example.com/log", 5, bytes(32))


def test_a_note_opens_only_with_its_own_text_name_and_key(tmp_path):
    key, witness = OwnKey.create(tmp_path / "a"), OwnKey.create(tmp_path / "b")
    note = sign_note(TEXT, "log", key.public, key.sign_raw)
    cosignature = sign_note(TEXT, "witness", witness.public, witness.sign_raw).removeprefix(TEXT + "\n")
    assert open_note(note + cosignature, "log", key.public) == TEXT
    for wrong in [
        note.replace("\n5\n", "\n6\n"),
        note.replace("— log", "— other"),
        note.removesuffix("\n"),
        note + "trailing\n",
        note + cosignature * 100,
        TEXT + "\n",
        TEXT + "\n" + cosignature,
    ]:
        with pytest.raises(ValueError):
            open_note(wrong, "log", key.public)
