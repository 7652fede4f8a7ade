"""Pass most lines without parsing them."""

import re

READS = frozenset(
    "blame cat-file check-ignore cherry count-objects describe diff diff-files diff-index diff-tree "  # noqa: SIM905
    "for-each-ref fsck grep help log ls-files ls-remote ls-tree merge-base name-rev range-diff rev-list "
    "rev-parse shortlog show show-branch show-ref status verify-commit verify-tag version".split()
)
WRITES = frozenset(
    "add am apply cherry-pick clone commit config fetch init merge mv pull remote revert tag".split()  # noqa: SIM905
)
"""With the reads, git's commands that are never held. Git lets no alias replace one."""

_MENTION = re.compile(r"(?<![\w.-])(git|oxy|oxwatch)(?:\.exe)?(?![\w/.-])(?=[ \t]*([^\s;&|)]*))")
_UNQUOTE = str.maketrans("", "", "'\"\\")


def is_plainly_harmless(line: str) -> bool:
    """True if the line names git only for commands that are never held, and oxy and oxwatch not at all."""
    bare = line.replace("\\\n", "").translate(_UNQUOTE).lower()
    return all(name == "git" and (word in READS or word in WRITES) for name, word in _MENTION.findall(bare))
