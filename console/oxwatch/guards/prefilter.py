"""Pass most lines without parsing them, and know which git commands change what."""

import re

# What a command changes, and what a preview depends on.
FILES, HEAD, REFS, STASH = "files", "head", "refs", "stash"
EVERYTHING = frozenset((FILES, HEAD, REFS, STASH))

READS = frozenset(
    "blame cat-file check-ignore cherry count-objects describe diff diff-files diff-index diff-tree "  # noqa: SIM905
    "for-each-ref fsck grep help log ls-files ls-remote ls-tree merge-base name-rev range-diff rev-list "
    "rev-parse shortlog show show-branch show-ref status verify-commit verify-tag version".split()
)
WRITES = {
    "add": frozenset((FILES,)),
    "apply": frozenset((FILES,)),
    "mv": frozenset((FILES,)),
    "fetch": frozenset((REFS,)),
    "tag": frozenset((REFS,)),
    **dict.fromkeys(
        ("am", "cherry-pick", "clone", "commit", "config", "init", "merge", "pull", "remote", "revert"),
        EVERYTHING,
    ),
}
"""Commands that are never held. Git lets no alias replace one of these, or one of the reads."""

_MENTION = re.compile(r"(?<![\w.-])(git|oxy|oxwatch)(?:\.exe)?(?![\w/.-])(?=[ \t]*([^\s;&|)]*))")
_UNQUOTE = str.maketrans("", "", "'\"\\")


def is_plainly_harmless(line: str) -> bool:
    """True if the line names git only for commands that are never held, and oxy and oxwatch not at all."""
    bare = line.replace("\\\n", "").translate(_UNQUOTE).lower()
    return all(name == "git" and (word in READS or word in WRITES) for name, word in _MENTION.findall(bare))
