"""Which mutants a run decides: `--mutate`, `--id`, `--since` and `--shard`."""

import hashlib
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from oxkit.errors import usage_error
from oxmutate.engine import git
from oxmutate.engine.frozen import OldTests
from oxmutate.engine.options import RunOptions
from oxmutate.engine.project import Project, choose_sources, find_mutants
from oxmutate.mutants import Mutant
from oxmutate.reports.document import Document, ShardEntry
from oxmutate.source import Source


@dataclass(frozen=True)
class Selection:
    found: Mapping[Source, Sequence[Mutant]]
    """Every mutant of each file that was read."""
    reported: Sequence[Mutant]
    watched: Sequence[Mutant] = ()
    """Outside `--since`, but run for `--frozen-oracle`: a weakened test leaves its code unchanged."""
    base: str | None = None
    shard: ShardEntry | None = None


def select(
    options: RunOptions,
    project: Project,
    last: Document | None,
    old: OldTests | None,
    warn: Callable[[str], None],
) -> Selection:
    tested = [each for each, layout in project.layouts.items() if layout.tests or (old and old.paths[each])]
    if options.ids:
        return _by_id(
            options, project, last, lambda: choose_sources(project, options.mutate, tested, warn), warn
        )
    paths = choose_sources(project, options.mutate, tested, warn)
    base = None if options.since is None else git.merge_base(options.root, options.since)
    changed = git.changed_lines(options.root, base, paths) if base else None
    guarded = [each for each in project.layouts if old and old.differ(each) and old.paths[each]]

    def is_guarded(path: str) -> bool:
        return any(each.owns(path) for each in guarded)

    found = find_mutants(
        project, [p for p in paths if changed is None or changed.get(p) or is_guarded(p)], warn
    )
    reported, watched = [], []
    for source, mutants in found.items():
        for mutant in mutants:
            if changed is None or _touches(mutant, changed.get(source.path, ())):
                reported.append(mutant)
            elif is_guarded(source.path):
                watched.append(mutant)
    if not options.shard:
        return Selection(found, reported, watched, base)
    index, count = options.shard.index, options.shard.count
    fingerprint = _fingerprint(project, [base or "", old.commit if old else ""], reported)
    shard: ShardEntry = {"index": index, "count": count, "fingerprint": fingerprint}
    # Dealt like cards, since neighbours tend to cost the same.
    return Selection(found, reported[index - 1 :: count], watched[index - 1 :: count], base, shard)


def _by_id(
    options: RunOptions,
    project: Project,
    last: Document | None,
    all_sources: Callable[[], list[str]],
    warn: Callable[[str], None],
) -> Selection:
    ids = set(options.ids)
    files = last["files"] if last else {}
    homes = {e["id"]: path for path, file in files.items() for e in file["mutants"] if e["id"] in ids}
    paths = {path for path in project.files if path in homes.values()}
    if len(homes) < len(ids):
        paths.update(all_sources())
    found = find_mutants(project, sorted(paths), warn)
    reported = [mutant for mutants in found.values() for mutant in mutants if mutant.id in ids]
    for id_ in sorted(ids - {mutant.id for mutant in reported}):
        if id_ not in homes:
            fix = "take an id from `oxmutate survivors`, after an `oxmutate run`"
            raise usage_error(f"there is no mutant {id_}", fix=fix)
        again = f" --mutate {shlex.quote(homes[id_])}" if homes[id_] in paths else ""
        message = f"mutant {id_} is gone: its code in {homes[id_]} has changed"
        raise usage_error(message, fix=f"run `oxmutate run{again}`")
    holding = {mutant.source.path for mutant in reported}
    return Selection({source: found[source] for source in found if source.path in holding}, reported)


def _touches(mutant: Mutant, changed: Sequence[range]) -> bool:
    first, last = (mutant.source.line_of(at) for at in (mutant.start, max(mutant.start, mutant.end - 1)))
    return any(lines.start <= last and first < lines.stop for lines in changed)


def _fingerprint(project: Project, commits: Sequence[str], mutants: Sequence[Mutant]) -> str:
    """Equal for two shards only if they split the same mutants of the same code and tests."""
    digest = hashlib.sha256(" ".join([*commits, *(mutant.id for mutant in mutants)]).encode())
    code = {path for path in project.tree.contents if not path.startswith(".git/")}
    for path in sorted(code | {mutant.source.path for mutant in mutants}):
        digest.update(ascii(path).encode() + hashlib.sha256(project.content(path)).digest())
    return digest.hexdigest()
