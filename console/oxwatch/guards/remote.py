"""A short list of commands that remove something remote for good. Nothing can preview them."""

import re
from collections.abc import Iterator
from functools import partial

from oxwatch.guards.guard import Danger, Guard, Harm, Step, spelled
from oxwatch.guards.scene import Scene
from oxwatch.shell.words import readable
from oxwatch.shell.wrappers import Invocation

_INFRASTRUCTURE, _CLOUD = "deployed infrastructure", "cloud resources"
# The programs, words that must follow one another, an option that must be there too, and what is lost.
_COMMANDS = (
    ("gh glab", "repo delete", "", "a remote repository"),
    ("gh glab", "(release|issue|gist|secret) delete", "", "something on the forge"),
    ("gh", "pr (close|merge)", "--delete-branch(=true)?|-[a-z]*d[a-z]*", "a branch, here and on the remote"),
    ("gh glab", "api", "(?i:(-X|--method=)?DELETE)", "something on the forge"),
    ("terraform tofu terragrunt pulumi cdk", "destroy", "", _INFRASTRUCTURE),
    ("terraform tofu terragrunt", "apply", "--?destroy", _INFRASTRUCTURE),
    ("kubectl", "delete", "", "resources in a cluster"),
    ("helm", "(uninstall|delete)", "", "a release in a cluster"),
    ("aws", r"s3 (rm|rb)|(delete|terminate)-[\w-]+", "", _CLOUD),
    ("aws", "s3 sync", "--delete", _CLOUD),
    ("gcloud az", "delete|storage rm", "", _CLOUD),
    ("gsutil", "(rm|rb)", "", _CLOUD),
    ("heroku", "(apps:)?destroy|pg:reset", "", _CLOUD),
    ("fly flyctl", "destroy", "", _CLOUD),
    ("npm", "unpublish", "", "a published package"),
)
_REHEARSES = r"-h|--?help|help|--dry-?run(=(client|server|true))?|--preview-only"


def _steps(call: Invocation) -> Iterator[Step]:
    # What follows `--` is for another program, as in `kubectl exec`.
    words = call.words[1 : (*call.words, "--").index("--")]
    if any(re.fullmatch(_REHEARSES, word) for word in words) or "can-i" in words:
        return
    operands = " ".join(word for word in words if not word.startswith("-") and " " not in word)
    for programs, verbs, option, lost in _COMMANDS:
        found = call.program in programs.split() and re.search(rf"(?<!\S)({verbs})(?!\S)", operands)
        if found and (not option or any(re.fullmatch(option, word) for word in words)):
            harm = partial(remote_harm, call, f"{call.program} {found[0]}", lost)
            yield Step(spelled(call.words), danger=Danger(call, harm))
            return


def remote_harm(call: Invocation, kind: str, lost: str, scene: Scene) -> Harm:
    from oxkit.preview import Preview

    text = readable(spelled(call.words))
    preview = Preview(summary="", expect=text, action=kind, irreversible=readable(lost), recoverable=False)
    return Harm(preview.summarized(), scene.cwd, kind)


GUARD = Guard(
    tuple({program: None for programs, *_ in _COMMANDS for program in programs.split()}),
    _steps,
    verbs=("destroy",),
    common_words=True,
)
