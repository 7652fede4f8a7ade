"""PowerShell's simple commands read as bash's do. Its usual joints are rewritten here."""

import re

_CONDITION = r"\(((?:[^()]|\([^()]*\))*)\)"
_JOINT = re.compile(
    r"""'[^']*'|"[^"]*"|\$\{\w+\}|@\{\w+\}"""
    rf"|(?P<branch>(?:\}}\s*elseif|\b(?:if|foreach|while))\s*{_CONDITION}\s*\{{)|(?P<otherwise>\}}\s*else\s*\{{)|(?P<end>\}})"
    r"|(?P<call>(?:^|(?<=[;\n{]))[ \t]*& )|(?P<continued>`\r?\n)"
)


def as_bash(text: str) -> str:
    """For a line that is no bash as it stands. Every command in it stays, though a loop runs once."""

    def rewrite(found: re.Match[str]) -> str:
        if found["branch"]:
            return ("\nelif" if found[0][0] == "}" else "if") + f" ( {found[2]} ); then "
        joints = {"otherwise": "\nelse ", "end": "\nfi ", "call": " ", "continued": " "}
        return joints.get(found.lastgroup or "", found[0])

    return _JOINT.sub(rewrite, text)
