import os
import sqlite3
from contextlib import closing

from oxmutate.engine.reuse import store as storing
from oxmutate.engine.reuse.store import Finding, Store, StoredVerdict
from oxmutate.mutants import Case, Status


def verdict(mutant, key=b"key", test="test_é"):
    case = Case("t.py", test)
    finding = Finding(Status.KILLED, (case,), case, False, False, None, False, True, "file a.py", ("file b",))
    return StoredVerdict(mutant, finding, key, b"project")


def reopened(path, *verdicts):
    """What the store holds after these are added one by one, and its warnings."""
    warnings = []
    with closing(Store(path, warnings.append)) as store:
        for each in verdicts:
            store.add(b"suite", [each])
    with closing(Store(path, warnings.append)) as store:
        return store.read(b"suite"), warnings


def test_a_mutant_keeps_its_last_few_verdicts(tmp_path):
    verdicts = [verdict("a", bytes([n])) for n in range(6)]
    assert reopened(tmp_path / "store", *verdicts) == ({"a": verdicts[:1:-1]}, [])


def test_past_its_limit_the_store_drops_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(storing, "MAX_BYTES", 100_000)
    held, _ = reopened(tmp_path / "store", *(verdict(str(n), test=os.urandom(2000).hex()) for n in range(50)))
    assert (tmp_path / "store").stat().st_size <= 100_000
    assert "49" in held and "0" not in held


def test_a_damaged_store_starts_afresh_with_a_warning(tmp_path):
    (tmp_path / "store").write_bytes(b"not a database" * 100)
    held, (warning,) = reopened(tmp_path / "store", verdict("a"))
    assert list(held) == ["a"] and "damaged" in warning


def test_a_newer_store_is_left_as_it_is(tmp_path):
    reopened(tmp_path / "store", verdict("a"))
    with closing(sqlite3.connect(tmp_path / "store")) as db:
        db.execute(f"PRAGMA user_version = {storing.FORMAT + 1}")
    before = (tmp_path / "store").read_bytes()
    held, warnings = reopened(tmp_path / "store", verdict("b"))
    assert not held and "newer" in warnings[0]
    assert (tmp_path / "store").read_bytes() == before
