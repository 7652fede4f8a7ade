"""Try the chain for real: connect and run the hook as a client would, and seal a scratch commit."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from oxkit import OxError, git
from oxkit.oxy_results import DelegationInfo
from oxwatch.agents.adapter import Adapter
from oxwatch.agents.config.launches import Launch
from oxwatch.client.repository import agent_home
from oxwatch.programs import ask_oxy, command_line

_SECONDS = 60
_HARMLESS, _DESTRUCTIVE = "git status", "gh repo delete oxwatch-doctor/never-run --yes"


async def list_tools_as(root: Path, agent: str) -> list[str]:
    """Connect to oxwatch over MCP as this agent, and return the names of the tools on offer.

    The command in the client's config is never run, since a cloned repository may have supplied it.
    """
    import anyio
    from mcp import Client, StdioServerParameters

    command, *arguments = command_line("oxwatch", "connect", str(root), "--agent", agent)
    try:
        with anyio.fail_after(_SECONDS):
            async with Client(StdioServerParameters(command=command, args=arguments)) as client:
                listed = await client.list_tools()
                return [tool.name for tool in listed.tools]
    except Exception as failure:
        cause: BaseException = failure
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        message = f"`oxwatch connect` did not answer as an MCP server: {str(cause) or 'it timed out'}"
        raise OxError("connect", message, fix="run `oxwatch serve`, which says why it cannot start") from None


def try_hook(client: Adapter, launch: Launch, root: Path) -> None:
    """Give the hook a harmless and a destructive command, and raise OxError unless it denies only the second.

    Neither command is run, and neither enters the journal. A cloned repository may have supplied the client's
    config, so only the hook's arguments are taken from it, and no shell sees them.
    """
    again = f"run `oxwatch init {client.name}`"
    if (arguments := launch.own_arguments or [])[:2] != ["hook", client.name]:
        raise OxError("hook", f"its command is not a plain `oxwatch hook {client.name}`", fix=again)
    for line in (_HARMLESS, _DESTRUCTIVE):
        done = subprocess.run(
            command_line("oxwatch", *arguments),
            input=json.dumps(client.example(line, str(root))).encode(),
            cwd=root,
            env=git.environment({"OXWATCH_PROBE": "1"}),
            capture_output=True,
            check=False,
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise OxError("hook", f"it failed on `{line}`: {said}", fix=f"see the other checks, then {again}")
        is_denied = b'"deny"' in done.stdout or b'"denial"' in done.stdout
        if is_denied != (line == _DESTRUCTIVE):
            message = (
                f"it stopped `{line}`: {done.stdout.decode()}" if is_denied else f"it let `{line}` through"
            )
            raise OxError("hook", message, fix="check your rules in config.toml")


def trial_seal(agent: str, delegation: DelegationInfo) -> str:
    """Commit as the agent in a scratch repository, and return who the seal names.

    Raise OxError if it is bad.
    """
    with tempfile.TemporaryDirectory(prefix="oxwatch-doctor-") as folder:
        # No template, so that none of the user's hooks runs here.
        git.run(folder, ["init", "-q", "--template=", "-b", _name_matching(delegation.bookmarks)])
        path = Path(folder, _name_matching(delegation.paths))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("A trial of the seal.\n")
        env = {"OXY_HOME": str(agent_home(agent)), "GIT_CONFIG_GLOBAL": os.devnull}
        seal = ask_oxy(folder, "commit", "--message=Try the seal", "--all", env=env)["seal"]
    if seal["status"] != "good":
        fix = seal.get("fix", f"run `oxy identity renew {agent}`")
        raise OxError("seal", f"a trial commit's seal is {seal['status']}: {seal.get('reason')}", fix=fix)
    return f"{seal['signer']} via {seal['via']}"


def _name_matching(globs: list[str]) -> str:
    """Make up a name that matches the first of these globs, or `trial` if there are none."""
    return re.sub(r"\[(\w).*?]|\*+|\?|(?<=/)$", lambda m: m[1] or "x", globs[0]) if globs else "trial"
