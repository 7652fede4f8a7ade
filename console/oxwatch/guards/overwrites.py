"""The files that a program's arguments tell it to write."""

import os
import re
from itertools import pairwise

from oxwatch.shell.wrappers import Invocation


def overwritten(call: Invocation) -> list[str]:
    """As the line spells them. Naming one too many only costs a copy."""
    words = call.words[1:]
    operands = [word for word in words if not word.startswith("-")]
    match call.program:
        case "tee" | "truncate":
            return operands
        case "sed" | "perl" if any(re.match(r"-\w*i|--in-place", word) for word in words):
            return [word for word in operands if os.path.isfile(os.path.join(call.cwd or "/", word))]
        case "cp" | "mv" | "install" | "ln" | "rsync" if len(operands) > 1:
            *sources, target = operands
            if os.path.isdir(os.path.join(call.cwd or "/", target)):
                targets = [os.path.join(target, os.path.basename(source)) for source in sources]
            else:
                targets = [target]
            return targets + sources * (call.program == "mv")
        case "dd":
            return [word[3:] for word in words if word.startswith("of=")]
        case "curl" | "wget" | "sort":
            return [word for flag, word in pairwise(words) if re.fullmatch(r"-\w*[oO]|--output", flag)]
    return []
