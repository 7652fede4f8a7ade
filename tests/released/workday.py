"""A day's work that writes every stored format, and notes the keys that each answer really had."""

import json

import httpx

from tests.released.user import HELLO

SOURCE = """\
def delay(attempt):
    return min(attempt * 2, 60)


def is_last(attempt):
    return attempt > 4
"""
TEST = "from retry import delay\n\n\ndef test_delay():\n    assert delay(3) == 6\n"
HOME_CONFIG = """\
version = 1
notify = []

[[rules]]
tool = "oxy_tags"
action = "deny"
reason = "tags are for people"
"""
REPOSITORY_CONFIG = """\
[servers.files]
command = ["some-mcp-server", "--flag"]
env = { LOG_LEVEL = "warn" }
enabled = false

[[rules]]
tool = "oxy_push"
agent = "codex"
arguments = { force = true }
action = "deny"
reason = "open a pull request instead"
"""
HELD_COMMANDS = (
    "git push -f",
    "git push origin +HEAD~1:retry",
    "git push origin :retry",
    "git reset --hard HEAD~1",
    "git clean -fd",
    "git branch -D experiment",
    "git stash drop",
    "oxy undo",
)
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
# Their keys are the caller's own.
_OPAQUE = ("arguments", "_meta")


class Workday:
    """`play` leaves the user's folders as a release would, and fills `facts`."""

    def __init__(self, user):
        self.user = user
        self.facts = set()
        self.token = None

    def play(self):
        self._set_up()
        self._mutate()
        with self.user.serve() as events:
            with self.user.connect("oxwatch connect --agent claude") as claude:
                self._commit(claude)
                self._diverge(claude)
                self._edit()
                self._decide(claude)
            # A call that is still open would rightly be taken up, and rewritten, by the next supervisor.
            self.user.event("SessionEnd")
            self._http(events[0]["url"])
            self._ask("oxwatch calls")
        for event in events:
            if event["event"] in ("ready", "call", "request", "stopping"):
                self._note(f"oxwatch serve, {event['event']}: event", event)
        self._fail()

    def _set_up(self):
        user = self.user
        user.write("../home/.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n")
        user.write("../home/.config/oxwatch/config.toml", HOME_CONFIG)
        user.write("retry.py", SOURCE)
        user.write("test_retry.py", TEST)
        user.write(".gitignore", "__pycache__/\n")
        user.run("git init -q --template= -b main && git init -q --template= -b main --bare ../remote.git")
        user.run("git remote add origin ../remote.git")
        user.write(".git/oxwatch/config.toml", REPOSITORY_CONFIG)
        self._ask("oxy identity create")
        # None lapses within a century, so these read the same in any year.
        self._ask(
            "oxy identity delegate claude --path '*.py' --path 'docs/**' --bookmark 'retry*' --expires 5200w"
        )
        for agent in ("codex", "gemini", "cursor", "vscode", "retired", "revoked"):
            user.run(f"oxy identity delegate {agent} --expires never")
        self._ask("oxy identity renew retired --expires 0s")
        self._ask("oxwatch init claude codex gemini cursor vscode --yes")
        self._ask("oxy trust init --protect main")
        self._ask("oxy commit --all -m 'Add retries'")
        user.write("notes.md", "Café\n")
        user.run("OXY_HOME=~/.oxy-agents/revoked oxy commit --all -m 'Add notes'")
        self._ask("oxy push")
        self._ask("oxy identity revoke revoked")
        self.token = self._ask("oxwatch token codex")["data"]["token"]

    def _mutate(self):
        self._ask("oxmutate run --concurrency 1")
        self.user.write("test_retry.py", TEST + "    assert delay(50) == 60\n")
        self.user.run("oxmutate run --concurrency 1")
        self._ask("oxmutate survivors --detail --limit 2")
        self._ask("oxmutate score")

    def _commit(self, claude):
        self.user.run("git switch -qc retry")
        self._call(claude, "status", "oxy_status")
        self._call(claude, "commit", "oxy_commit", message="Test the cap", all=True)
        self._call(claude, "push", "oxy_push")
        self._call(claude, "survivors", "oxmutate_survivors")
        self._call(claude, "a failure", "oxy_show", change="missing")
        self._call(claude, "bad arguments", "oxy_push", force="yes")
        self._call(claude, "denied by a rule", "oxy_tags")

    def _diverge(self, claude):
        """A forced push would now lose one commit, rewrite one and send one, and local work is unsaved."""
        user = self.user
        teammate = "git -c user.name=Teammate -c user.email=teammate@example.com"
        user.run(
            "git switch -qc theirs && echo 429 > codes.txt && git add codes.txt"
            f" && {teammate} commit -qm 'Handle 429'"
            " && git push -q origin theirs:retry && git switch -qc experiment main && git branch -qD theirs"
            " && git commit -q --allow-empty -m 'Try jitter' && git switch -q retry"
        )
        self._call(claude, "describe", "oxy_describe", message="Test the cap on delays")
        user.write("docs/retry.md", "Delays double.\n")
        claude.call("oxy_commit", message="Document retries", all=True)
        user.run(
            "echo stashed >> notes.md && git stash -q && echo unsaved >> notes.md && echo draft > draft.txt"
        )

    def _edit(self):
        """A turn with one edit, which leaves a checkpoint, and its lines in the ledger of `blame`."""
        user = self.user
        write = {"tool_name": "Write", "tool_input": {"file_path": str(user.project / "jitter.txt")}}
        user.event("UserPromptSubmit", prompt="Note the jitter")
        user.event("PreToolUse", tool_use_id="write", **write)
        user.write("jitter.txt", "Up to a second.\n")
        user.event("PostToolUse", tool_use_id="write", tool_response={}, **write)
        self._ask("oxwatch blame jitter.txt")

    def _decide(self, claude):
        self._ask("oxy push --force --dry-run")
        self._ask("oxy undo --dry-run")
        self._call(claude, "deferred", "oxy_push", force=True)
        claude.call("oxy_undo")
        for command in HELD_COMMANDS:
            self._note("oxwatch hook claude: denial", self.user.hook(command))
        requests = {}
        for request in self._ask("oxwatch pending")["data"]["pending"]:
            name = request["arguments"].get("command", request["tool"])
            requests[name] = request["id"]
            self._note(f"oxwatch pending, for {name}: preview", request["preview"])
        self._ask(f"oxwatch deny {requests['oxy_undo']} --reason 'keep the documentation'", "oxwatch deny")
        self._call(claude, "denied", "oxy_undo")
        self._ask(f"oxwatch approve {requests['git clean -fd']}", "oxwatch approve")
        assert self.user.hook("git clean -fd") is None
        self.user.run(f"oxwatch approve {requests['oxy_push']}")
        self._call(claude, "approved", "oxy_push", force=True)

    def _http(self, url):
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        accept = {"Accept": "application/json, text/event-stream"}
        bearer = {"Authorization": f"Bearer {self.token}"}
        with httpx.Client(headers=accept, trust_env=False, timeout=60) as http:

            def send(case, method, headers, body=None):
                with http.stream(method, url, headers=headers, json=body) as answer:
                    self.facts.add(f"HTTP {method} {answer.url.path} {case}: {answer.status_code}")
                    if method == "POST":
                        answer.read()
                    return answer

            send("with no token", "POST", {}, hello)
            send("from another origin", "POST", {**bearer, "Origin": "https://example.com"}, hello)
            session = {
                **bearer,
                "Mcp-Session-Id": send("with a token", "POST", bearer, hello).headers["mcp-session-id"],
            }
            send("in a session", "GET", session)
            send("in a session", "DELETE", session)
            send("in an unknown session", "POST", {**bearer, "Mcp-Session-Id": "unknown"}, hello)

    def _fail(self):
        for line in (
            "oxwatch approve 999",
            "oxwatch calls --limit none",
            "oxy show missing",
            "oxy verify main",
            "oxy commit",
            "OXY_HOME=~/nobody oxy commit --all -m Nothing",
            "oxmutate score --report missing.json",
            "oxmutate merge reports/mutation --break 101",
        ):
            self._ask(line, fails=True)

    def _ask(self, line, name=None, fails=False):
        done = self.user.attempt(f"{line} --json")
        assert bool(done.returncode) == fails, f"{line}\n{done.stdout}{done.stderr}"
        answer, name = json.loads(done.stdout), name or line
        self._note(f"{name}: answer", answer)
        self.facts.add(f"{name}: exits with {done.returncode}")
        if "error" in answer:
            self.facts.add(f"{name}: the error's kind is {answer['error']['kind']}")
        return answer

    def _call(self, connection, case, tool, **arguments):
        result = connection.call(tool, **arguments)
        self.facts.add(f"oxwatch tool {tool}, {case}: {'fails' if result.get('isError') else 'succeeds'}")
        self._note(f"oxwatch tool {tool}, {case}: structuredContent", result.get("structuredContent"))

    def _note(self, path, value):
        self.facts.add(path)
        if value is not None:
            self.facts.add(f"{path} is {_TYPES[type(value)]}")
        if isinstance(value, dict) and not path.endswith(_OPAQUE):
            for key, inner in value.items():
                self._note(f"{path}.{key}", inner)
        elif isinstance(value, list):
            for inner in value:
                self._note(f"{path}[]", inner)
