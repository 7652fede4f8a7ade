"""The trust policy, `.oxy/trust.toml`: its format, and which copy of it is in force."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from oxkit import Exit, OxError
from oxy.git import Repository
from oxy.git.refs import REMOTES
from oxy.seals.keys import PublicKey
from oxy.seals.names import check_person
from oxy.seals.scope import POLICY_FOLDER
from oxy.seals.stored import VERSION, newer_format

POLICY_PATH = f"{POLICY_FOLDER}/trust.toml"
FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_SIZE_LIMIT = 4 * 2**20


@dataclass(frozen=True)
class Trustee:
    """A person whom the policy lists."""

    name: str
    email: str
    keys: tuple[PublicKey, ...]

    @property
    def label(self) -> str:
        return f"{self.name} <{self.email}>"


@dataclass(frozen=True)
class Policy:
    """One copy of the trust policy."""

    source: str | None = None
    """Where it was read, such as `origin/main`. None stands for no policy."""
    people: tuple[Trustee, ...] = ()
    revoked: frozenset[str] = frozenset()
    """Fingerprints."""
    protected: tuple[str, ...] = ()
    require_seals: bool = False

    def protects(self, bookmark: str, remote: str) -> bool:
        return any(names_bookmark(pattern, bookmark, remote) for pattern in self.protected)


def names_bookmark(pattern: str, bookmark: str, remote: str) -> bool:
    """In any case and any of its spellings, since a near miss in `protected` would guard nothing."""
    spellings = (bookmark, f"heads/{bookmark}", f"{bookmark}@{remote}")
    spellings_there = (f"{space}{remote}/{bookmark}" for space in ("", "remotes/", REMOTES))
    given = pattern.strip().casefold().removeprefix("refs/heads/")
    given += "*" * given.endswith("/")
    # A glob such as `*/*` or `o*` is about bookmarks, and must not match by the remote's name.
    spelled_out = given.startswith(("heads/", "remotes/", REMOTES, f"{remote.casefold()}/")) or "@" in given
    names = (*spellings, *spellings_there) if spelled_out else (bookmark,)
    return fnmatchcase(bookmark, pattern) or any(fnmatchcase(name.casefold(), given) for name in names)


def policy_ref(repo: Repository, remote: str | None = None) -> str:
    """`remote`'s own trunk if it has one, else the repository's remote trunk, else HEAD."""
    if remote is not None:
        default = repo.refs.symbolic(REMOTES).get(f"{REMOTES}{remote}/HEAD")
        for ref in (default, *(f"{REMOTES}{remote}/{name}" for name in ("main", "master", "trunk"))):
            if ref in repo.refs.under(REMOTES):
                return ref
    return repo.remote_trunk() or "HEAD"


def source_name(ref: str) -> str:
    return "@" if ref == "HEAD" else ref.removeprefix(REMOTES)


def policy_in_force(repo: Repository, remote: str | None = None) -> Policy:
    """Never from the working copy, and never from a branch that could add its own author."""
    ref = policy_ref(repo, remote)
    source = source_name(ref)
    fix = "correct the file and commit it" + ("" if ref == "HEAD" else f", then push it to {source} with git")
    return policy_at(repo, ref, source, fix)


def policy_at(repo: Repository, commit: str, source: str, fix: str) -> Policy:
    """`source` is what to call that commit, and `fix` is for a policy that is broken."""
    found = repo.objects.info(f"{commit}:{POLICY_PATH}")
    if not found:
        return Policy()
    if found.kind != "blob" or found.size > _SIZE_LIMIT:
        raise _broken(source, "it must be a file of at most 4 MiB", fix)
    blob = repo.objects.read(found.id)
    assert blob
    return parse_policy(blob.data, source, fix)


@lru_cache(maxsize=4)
def parse_policy(data: bytes, source: str, fix: str) -> Policy:
    import tomllib

    try:
        table = tomllib.loads(data.decode("utf-8-sig"))
        if (version := _value(table, "version", int, VERSION)) > VERSION:
            raise newer_format(f"{POLICY_PATH} in {source}", version)
        _only(table, "version", "require_seals", "protected", "revoked", "people")
        return Policy(
            source,
            _people(_items(table, "people", dict)),
            frozenset(map(fingerprint_of, _items(table, "revoked", str))),
            tuple(name.removeprefix("refs/heads/") for name in _items(table, "protected", str)),
            _value(table, "require_seals", bool, False),
        )
    except (ValueError, RecursionError) as problem:
        raise _broken(source, str(problem), fix) from None


def fingerprint_of(text: str) -> str:
    """From a fingerprint or a whole public key."""
    if FINGERPRINT.fullmatch(text):
        return text
    try:
        return PublicKey.from_line(text).fingerprint
    except ValueError:
        raise ValueError(f"{text[:80]!r} is neither a SHA256: fingerprint nor a public key") from None


def _people(tables: list[dict[str, Any]]) -> tuple[Trustee, ...]:
    people = []
    owners: dict[PublicKey, str] = {}
    for table in tables:
        _only(table, "name", "email", "keys")
        name, email = _value(table, "name", str, ""), _value(table, "email", str, "")
        check_person(name, email)
        try:
            keys = tuple(map(PublicKey.from_line, _items(table, "keys", str)))
        except ValueError as problem:
            raise ValueError(f"a key of {email} is not an SSH public key: {problem}") from None
        for key in keys:
            if owners.setdefault(key, email) != email:
                raise ValueError(f"{key.fingerprint} is listed for both {owners[key]} and {email}")
        people.append(Trustee(name, email, keys))
    return tuple(people)


def _only(table: dict[str, Any], *known: str) -> None:
    if unknown := sorted(table.keys() - set(known)):
        raise ValueError(f"unknown key {unknown[0]!r}, where the keys are {', '.join(known)}")


def _value(table: dict[str, Any], key: str, kind: type, default: object) -> Any:
    value = table.get(key, default)
    if type(value) is not kind:
        words = {int: "a whole number", bool: "true or false", str: "a string", list: "a list"}
        raise ValueError(f"{key} must be {words[kind]}")
    return value


def _items(table: dict[str, Any], key: str, kind: type) -> list[Any]:
    items: list[Any] = _value(table, key, list, [])
    if not all(type(item) is kind for item in items):
        raise ValueError(f"{key} must hold only {'strings' if kind is str else 'tables'}")
    return items


def _broken(source: str, cause: str, fix: str) -> OxError:
    return OxError("policy", f"{POLICY_PATH} in {source} is broken: {cause}", fix=fix, code=Exit.PROJECT)
