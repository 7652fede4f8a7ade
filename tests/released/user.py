"""Someone at a keyboard, who has the three programs on PATH and knows nothing of their insides."""

import json
import os
import subprocess
from contextlib import contextmanager

HOOK = "oxwatch hook claude --agent claude"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "user", "version": "1"}}


class User:
    """Works in `root/project`, with `root/home` as their home."""

    def __init__(self, root):
        self.root, self.home, self.project = root, root / "home", root / "project"
        kept = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
        self.env = {
            **kept,
            "HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "TZ": "UTC",
            "LANG": "C.UTF-8",
        }

    def attempt(self, line, stdin=""):
        return subprocess.run(
            line,
            shell=True,
            cwd=self.project,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )

    def run(self, line, stdin=""):
        done = self.attempt(line, stdin)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    def ask(self, line):
        return json.loads(self.run(f"{line} --json"))

    def write(self, name, text):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def hook(self, command, hook=HOOK):
        """What the hook answers when Claude Code is about to run this: a denial, or None."""
        return self.event("PreToolUse", hook, tool_name="Bash", tool_input={"command": command})

    def event(self, name, hook=HOOK, **fields):
        """What the hook answers to one of Claude Code's events, or None."""
        event = {"hook_event_name": name, "session_id": "session", "cwd": str(self.project), **fields}
        return json.loads(self.run(hook, json.dumps(event)) or "null")

    @contextmanager
    def start(self, line):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(f"exec {line}", shell=True, cwd=self.project, env=self.env, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def serve(self):
        """It defers a held call at once. Yields its events: `ready`, and the rest when it has ended."""
        with self.start("oxwatch serve --json --http 0 --hold 0.1") as process:
            events = [json.loads(process.stdout.readline())]
            assert events[0].get("event") == "ready", events
            yield events
            process.terminate()
            events += map(json.loads, process.stdout)

    @contextmanager
    def connect(self, line):
        with self.start(line) as process:
            yield Connection(process)


class Connection:
    """MCP on a child's stdio."""

    def __init__(self, process):
        self._process = process
        self._id = 0
        self.request("initialize", HELLO)
        self._send(method="notifications/initialized")

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._process.stdin, flush=True)

    def request(self, method, params):
        self._id += 1
        self._send(id=self._id, method=method, params=params)
        answer = next(each for each in map(json.loads, self._process.stdout) if each.get("id") == self._id)
        assert "result" in answer, answer
        return answer["result"]

    def call(self, tool, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})
