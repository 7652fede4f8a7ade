"""What each operator and function of a revset selects."""

import inspect
from collections.abc import Callable, Iterable

from oxkit import OxError
from oxy.changes import seals_of
from oxy.git import RawCommit, Repository, drafts, history
from oxy.git.refs import HEADS, REMOTES, TAGS
from oxy.results import Seal
from oxy.revsets import symbols
from oxy.revsets.patterns import matcher
from oxy.revsets.sets import Algebra, Commits, Walk
from oxy.revsets.syntax import Call, Node, Symbol, parse, revset_error
from oxy.seals.signer import find_signer


def select(repo: Repository, text: str, limit: int | None = None, path: str | None = None) -> list[str]:
    """Commit ids, newest first."""
    return _select(_Scope(repo), text, limit, path)


def select_whole(repo: Repository, text: str) -> list[str]:
    """For a gate, which must not pass a range of which it has seen only a part."""
    scope = _Scope(repo)
    ids = _select(scope, text, None, None)
    if last := scope.cut_off():
        message = f"this shallow clone ends at {last[:12]}, and {text!r:.200} goes further back"
        fix = "run `git fetch --unshallow`; on GitHub Actions, check out with `fetch-depth: 0`"
        raise OxError("shallow", message, fix=fix)
    return ids


def _select(scope: "_Scope", text: str, limit: int | None, path: str | None) -> list[str]:
    try:
        return scope.ordered(scope.evaluate(parse(text)), limit, path)
    except RecursionError:
        raise revset_error("the revset is nested too deeply", "write it with fewer steps") from None


def select_one(repo: Repository, text: str) -> RawCommit:
    ids = select(repo, text, limit=11)
    if len(ids) > 1:
        raise symbols.ambiguous(repo, text, ids)
    if ids:
        return repo.objects.commit(ids[0])
    if repo.refs.get("HEAD") is None:
        raise OxError("not-found", "there are no commits yet", fix="make one: `oxy commit --all -m MESSAGE`")
    raise OxError("not-found", f"{text!r:.200} names no change", fix="see `oxy log`")


class _Scope(Algebra):
    def evaluate(self, node: Node) -> Commits:
        if isinstance(node, Symbol):
            return _set([symbols.resolve(self.repo, node)])
        if node.name not in _FUNCTIONS:
            from difflib import get_close_matches

            names = [name for name in _FUNCTIONS if name.isidentifier()]
            fix = f"use one of: {', '.join(get_close_matches(node.name, names) or names)}"
            raise revset_error(f"there is no revset function {node.name}()", fix)
        try:
            _SIGNATURES[node.name].bind(self, *node.arguments)
        except TypeError:
            wanted = list(_SIGNATURES[node.name].parameters.values())[1:]
            usage = ", ".join(p.name if p.default is p.empty else f"[{p.name}]" for p in wanted)
            message = f"{node.name}() was given the wrong number of arguments"
            raise revset_error(message, f"write {node.name}({usage})") from None
        return _FUNCTIONS[node.name](self, *node.arguments)

    def listed(self, node: Node) -> frozenset[str]:
        return self.members(self.evaluate(node))

    def parents_of(self, ids: Iterable[str], which: slice = slice(None)) -> frozenset[str]:
        commits = self.repo.objects.commits(set(ids) - self.repo.shallow())
        return frozenset(parent for commit in commits for parent in commit.parents[which])

    def above(self, roots: frozenset[str], tips: frozenset[str]) -> dict[str, list[str]]:
        """A graph that holds every descendant of `roots`."""
        return history.graph(self.repo, tips if roots else (), roots if len(roots) == 1 else ())

    def descendants_of(self, roots: frozenset[str], tips: frozenset[str]) -> frozenset[str]:
        found = set(roots)
        for id, parents in self.above(roots, tips).items():
            if not found.isdisjoint(parents):
                found.add(id)
        return frozenset(found)

    def named(self, space: str, test: Callable[[str], object]) -> frozenset[str]:
        refs = self.repo.refs.under(space)
        return _set(self.repo.objects.peel(id for ref, id in refs.items() if test(ref.removeprefix(space))))

    def where(self, test: Callable[[RawCommit], object]) -> Walk:
        return Walk(tests=(lambda ids: (c.id for c in self.repo.objects.commits(ids) if test(c)),))

    def where_seal(self, test: Callable[[Seal], object]) -> Walk:
        def passing(ids: Iterable[str]) -> Iterable[str]:
            commits = self.repo.objects.commits(ids)
            return (c.id for c, seal in zip(commits, seals_of(self.repo, commits), strict=True) if test(seal))

        return Walk(tests=(passing,))


def _set(ids: Iterable[str | None]) -> frozenset[str]:
    return frozenset(id for id in ids if id)


def _number(node: Node) -> int:
    if isinstance(node, Symbol) and node.name.isdecimal() and len(node.name) < 10:
        return int(node.name)
    raise revset_error("a function needs a whole number there", "write one, as in ancestors(@, 5)")


def _ancestors(scope: _Scope, x: Node, depth: Node | None = None) -> Commits:
    if depth is None:
        return Walk(scope.tips(scope.evaluate(x)))
    found: set[str] = set()
    generation = scope.listed(x)
    for _ in range(_number(depth)):
        if not generation:
            break
        found |= generation
        generation = scope.parents_of(generation) - found
    return frozenset(found)


def _children(scope: _Scope, x: Node) -> Commits:
    roots = scope.listed(x)
    graph = scope.above(roots, history.visible_tips(scope.repo))
    return frozenset(id for id, parents in graph.items() if not roots.isdisjoint(parents))


def _between(scope: _Scope, x: Node, y: Node) -> Commits:
    roots, tips = scope.listed(x), scope.tips(scope.evaluate(y))
    found = scope.descendants_of(roots, tips)
    # A root is itself in the range only if it leads to a tip.
    return found - (roots - tips - scope.parents_of(found - roots) - _below(scope, roots, tips))


def _below(scope: _Scope, roots: frozenset[str], tips: frozenset[str]) -> frozenset[str]:
    return roots - scope.members(Walk(roots, tips)) if len(roots) > 1 else frozenset()


def _range(scope: _Scope, x: Node, y: Node) -> Commits:
    tips = None if y == Call("all") else scope.tips(scope.evaluate(y))
    return Walk(tips, scope.tips(scope.evaluate(x)))


def _heads(scope: _Scope, x: Node) -> Commits:
    members = scope.listed(x)
    return scope.members(Walk(members, scope.parents_of(members))) & members


def _roots(scope: _Scope, x: Node) -> Commits:
    members = scope.listed(x)
    reached = scope.descendants_of(members, members)
    return frozenset(c.id for c in scope.repo.objects.commits(members) if reached.isdisjoint(c.parents))


def _latest(scope: _Scope, x: Node, count: Node = Symbol("1")) -> Commits:  # noqa: B008
    commits = scope.repo.objects.commits(scope.ordered(scope.evaluate(x)))
    return frozenset(c.id for c in sorted(commits, key=lambda c: -c.committer.time)[: _number(count)])


def _first_parents(scope: _Scope, x: Node, steps: Node) -> Commits:
    commits = scope.listed(x)
    for _ in range(_number(steps)):
        if not (commits := scope.parents_of(commits, slice(1))):
            break
    return commits


def _nth_parent(scope: _Scope, x: Node, position: Node) -> Commits:
    n = _number(position)
    return scope.parents_of(scope.listed(x), slice(n - 1, n)) if n else scope.listed(x)


def _remote_bookmarks(scope: _Scope, name: Node | None = None, remote: Node | None = None) -> Commits:
    names, remotes = matcher(name, "exact"), matcher(remote, "exact")
    return scope.named(REMOTES, lambda ref: remotes(ref.partition("/")[0]) and names(ref.partition("/")[2]))


def _trunk(scope: _Scope) -> Commits:
    ref = scope.repo.remote_trunk()
    return _set([ref and scope.repo.refs.get(ref)])


def _present(scope: _Scope, x: Node) -> Commits:
    try:
        return scope.evaluate(x)
    except OxError as error:
        if error.kind != "not-found":
            raise
        return frozenset()


def _mine(scope: _Scope) -> Commits:
    signer = find_signer()
    gits = drafts.addresses(scope.repo, "")[0].casefold()

    def is_mine(commit: RawCommit) -> bool:
        name, email = commit.author.name, commit.author.email.casefold()
        if not signer:
            return email == gits
        return email == signer.email.casefold() or (name, email) == (signer.name, gits)

    return scope.where(is_mine)


def _by_text(texts: Callable[[RawCommit], Iterable[str]]) -> Callable[..., Commits]:
    def function(scope: _Scope, pattern: Node) -> Commits:
        matches = matcher(pattern, "substring")
        return scope.where(lambda commit: any(map(matches, texts(commit))))

    return function


def _via(scope: _Scope, name: Node | None = None) -> Commits:
    matches = matcher(name, "exact")
    return scope.where_seal(lambda seal: seal.via is not None and matches(seal.via))


_FUNCTIONS: dict[str, Callable[..., Commits]] = {
    "|": lambda s, *members: s.union([s.evaluate(member) for member in members]),
    "&": lambda s, x, y: s.intersection(s.evaluate(x), s.evaluate(y)),
    "~": lambda s, x, y: s.difference(s.evaluate(x), s.evaluate(y)),
    "::": _between,
    "..": _range,
    "git~": _first_parents,
    "git^": _nth_parent,
    "all": lambda s: Walk(),
    "none": lambda s: frozenset(),
    "parents": lambda s, x: s.parents_of(s.listed(x)),
    "children": _children,
    "ancestors": _ancestors,
    "descendants": lambda s, x: s.descendants_of(s.listed(x), history.visible_tips(s.repo)),
    "heads": _heads,
    "roots": _roots,
    "latest": _latest,
    "present": _present,
    "trunk": _trunk,
    "bookmarks": lambda s, name=None: s.named(HEADS, matcher(name, "exact")),
    "remote_bookmarks": _remote_bookmarks,
    "tags": lambda s, name=None: s.named(TAGS, matcher(name, "exact")),
    "merges": lambda s: s.where(lambda commit: len(commit.parents) > 1),
    "mine": _mine,
    "author": _by_text(lambda commit: (commit.author.name, commit.author.email)),
    "committer": _by_text(lambda commit: (commit.committer.name, commit.committer.email)),
    "description": _by_text(lambda commit: (commit.decode(commit.message), commit.description)),
    "subject": _by_text(lambda commit: (commit.subject,)),
    "sealed": lambda s: s.where_seal(lambda seal: seal.status == "good"),
    "via": _via,
}
_SIGNATURES = {name: inspect.signature(function) for name, function in _FUNCTIONS.items()}
