"""Keep the files that `init` makes out of commits, without touching the project's own .gitignore."""

from oxkit.files import write_atomic
from oxwatch.client.repository import Repository


def is_excluded(repository: Repository, file: str) -> bool:
    return any(_names(line, file) for line in _lines(repository))


def exclude(repository: Repository, file: str) -> None:
    if not is_excluded(repository, file):
        known = b"".join(_lines(repository))
        _write(
            repository,
            known + (b"\n" if known and not known.endswith(b"\n") else b"") + f"/{file}\n".encode(),
        )


def unexclude(repository: Repository, file: str) -> None:
    if is_excluded(repository, file):
        _write(repository, b"".join(line for line in _lines(repository) if not _names(line, file)))


def _names(line: bytes, file: str) -> bool:
    return line.rstrip(b"\r\n") == f"/{file}".encode()


def _lines(repository: Repository) -> list[bytes]:
    path = repository.common / "info/exclude"
    return path.read_bytes().splitlines(keepends=True) if path.exists() else []


def _write(repository: Repository, content: bytes) -> None:
    (repository.common / "info").mkdir(exist_ok=True)
    write_atomic((repository.common / "info/exclude").resolve(), content)
