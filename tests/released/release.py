"""What is kept of each release, in a folder named for its version."""

import json
import sqlite3
import sys
import tarfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.released.user import User

RECORDED_IN = Path("/tmp/fixture")
READINGS = (
    "oxwatch calls --limit 1000",
    "oxwatch blame jitter.txt",
    "oxwatch token --list",
    "oxy identity show",
    "OXY_HOME=~/.oxy-agents/claude oxy identity show",
    "oxy identity list",
    "oxy trust show",
    "oxy log -r 'all()'",
    "oxy op log --limit 1000",
    "oxy tlog list --limit 1000",
    "oxy tlog verify",
    "oxmutate survivors --detail",
    "oxmutate score",
)


@dataclass(frozen=True)
class Release:
    folder: Path

    def __str__(self):
        return self.folder.name

    @property
    def archive(self):
        """A home, a repository and its remote, as the release left them. Its keys and token guard nothing."""
        return self.folder / "stored.tar.xz"

    @property
    def readings(self):
        """What the release answered to each of READINGS, on those files."""
        return self.folder / "readings.json"

    @property
    def interface(self):
        """A fact a line, each of which must stay true."""
        return self.folder / "interface.txt"

    def facts(self):
        return set(self.interface.read_text().splitlines())

    def answers(self, root):
        return json.loads(self.readings.read_text().replace(str(RECORDED_IN), str(root)))

    def unpack(self, root):
        """As if it had been written in `root`, and today's programs had been installed over the release's."""
        with tarfile.open(self.archive) as archive:
            archive.extraction_filter = lambda member, _: member
            archive.extractall(root)
        for path in databases(root):
            edit_cells(path, "text", "replace({cell}, ?, ?)", str(RECORDED_IN), str(root))
        for path in root.rglob("*"):
            if path.suffix in (".json", ".toml"):
                path.write_bytes(path.read_bytes().replace(bytes(RECORDED_IN), bytes(root)))
        (root / "venv").symlink_to(sys.prefix)
        return User(root)


def databases(folder):
    return [path for path in folder.rglob("*.sqlite*") if not path.name.endswith(("-wal", "-shm"))]


def cells(path):
    """Every value in a database, whatever its tables are."""
    with closing(sqlite3.connect(path)) as database:
        return [
            cell
            for table in _tables(database)
            for row in database.execute(f"SELECT * FROM {table}")
            for cell in row
        ]


def edit_cells(path, kind, expression, *values):
    """Sets each cell of that SQLite type to the expression."""
    with closing(sqlite3.connect(path)) as database, database:
        for table in _tables(database):
            for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [table]).fetchall():
                cell = f'"{column}"'
                update = (
                    f"UPDATE {table} SET {cell} = {expression.format(cell=cell)} WHERE typeof({cell}) = ?"
                )
                database.execute(update, [*values, kind])


def _tables(database):
    return [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]


RELEASES = [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/interface.txt"))]
