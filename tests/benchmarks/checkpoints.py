"""Both hooks of a call that edits one line, checkpoints included, beside two shadow-git snapshots.

usage: python -m tests.benchmarks.checkpoints [speed | size] [PROJECT]

`speed` interleaves trees of 5,000 and 50,000 files, and `size` makes a thousand edits in the larger.
With PROJECT, a copy of that folder is measured in their place.
"""

import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from oxwatch.client.repository import find_repository
from tests.support.gateway import configure
from tests.support.programs import git, run_json

ROUNDS = 30
HOOK = [Path(sys.executable).with_name("oxwatch"), "hook", "claude"]


def generate(root, files):
    noise = random.Random(files)
    for number in range(files):
        folder = root / f"package{number // 500}" / f"module{number // 20 % 25}"
        folder.mkdir(parents=True, exist_ok=True)
        lines = (f"value_{line} = compute({noise.random()})\n" for line in range(noise.randint(5, 120)))
        (folder / f"file{number}.py").write_text("".join(lines))


class Tree:
    def __init__(self, root):
        self.root, self.calls, self.noise = root, 0, random.Random(0)
        # Straight into one pack, as in a clone.
        for words in ("init -q", "-c core.bigFileThreshold=1 add -A", "-c gc.auto=0 commit -qm Start"):
            git(root, *words.split())
        self.files = sorted(root.rglob("*.py"))
        self.count = git(root, "ls-files").count("\n") + 1
        self.shadow = shutil.copytree(root / ".git", f"{root}.shadow")
        self.repository = find_repository(root)
        configure(root, toy=None)
        started = time.perf_counter()
        self.hook("SessionStart", source="startup")
        while self.call() and not self.was_recorded():
            time.sleep(0.5)
        took = time.perf_counter() - started
        print(f"{self.count:,} files: first checkpoint within {took:.1f} s, {self.size():.0f} MB")

    def hook(self, name, **fields):
        event = {"session_id": "benchmark", "cwd": str(self.root), "hook_event_name": name, **fields}
        started = time.perf_counter()
        done = subprocess.run(HOOK, input=json.dumps(event).encode(), capture_output=True, check=True)
        assert b"deny" not in done.stdout, done.stdout
        return time.perf_counter() - started

    def edit(self):
        self.edited = self.noise.choice(self.files)
        lines = self.edited.read_bytes().split(b"\n")
        lines.insert(self.noise.randrange(len(lines)), b"# %f" % self.noise.random())
        self.edited.write_bytes(b"\n".join(lines))

    def call(self):
        """A shell call names no file, so the watcher has to find it."""
        self.calls += 1
        call = {"tool_name": "Bash", "tool_input": {"command": "make fix"}, "tool_use_id": str(self.calls)}
        took = self.hook("PreToolUse", **call)
        self.edit()
        return took + self.hook("PostToolUse", **call, tool_response={"stdout": "", "stderr": ""})

    def was_recorded(self):
        (call,) = run_json("oxwatch", "calls", "-n", "1", cwd=self.root)["data"]["calls"]
        return call.get("files") == [str(self.edited.relative_to(self.root))]

    def snapshot(self):
        started = time.perf_counter()
        for words in (["add", "-A"], ["write-tree"]):
            git(self.root, f"--git-dir={self.shadow}", "--work-tree=.", *words)
        return time.perf_counter() - started

    def snapshots(self):
        self.snapshot()
        took = self.snapshot()
        self.edit()
        return took + self.snapshot()

    def size(self):
        """Megabytes in the state folder, journal included, but for hard links to git's own objects."""
        files = [path.stat() for path in self.repository.state.rglob("*") if path.is_file()]
        return sum(status.st_size for status in files if status.st_nlink == 1) / 1e6

    def peak_memory(self):
        status = Path(f"/proc/{self.repository.pointer().pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def speed(trees):
    rounds = [[(tree.snapshots(), tree.call()) for tree in trees] for _ in range(ROUNDS)]
    medians = []
    for tree, times in zip(trees, zip(*rounds, strict=True), strict=True):
        assert tree.was_recorded()
        peer, ours = map(statistics.median, zip(*times, strict=True))
        medians.append(ours)
        print(f"{tree.count:,} files: hooks {ours:.3f} s, snapshots {peer:.3f} s, ratio {ours / peer:.2f}")
    print(f"largest over smallest: {medians[-1] / medians[0]:.2f}")


def size(trees):
    (tree,) = trees
    before = tree.size()
    for _ in range(1000):
        tree.call()
    assert tree.was_recorded()
    print(
        f"1,000 edits add {tree.size() - before:.1f} MB; the supervisor peaks at {tree.peak_memory():.0f} MB"
    )


def main(measure="speed", project=None):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder
        Path(folder, ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
        counts = [0] if project else [5_000, 50_000] if measure == "speed" else [50_000]
        roots = [Path(folder, f"tree{count}") for count in counts]
        try:
            for root, count in zip(roots, counts, strict=True):
                shutil.copytree(project, root, symlinks=True) if project else generate(root, count)
            {"speed": speed, "size": size}[measure]([Tree(root) for root in roots])
        finally:
            for root in roots:
                if (root / ".git").exists() and (pointer := find_repository(root).pointer()):
                    os.kill(pointer.pid, signal.SIGTERM)
            time.sleep(2)


if __name__ == "__main__":
    main(*sys.argv[1:])
