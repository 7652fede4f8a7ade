"""The shell hook on harmless commands, against a bare `python -c pass`, interleaved.

Run it with the interpreter of the installation to measure: python tests/benchmarks/hook_start.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 60
LINES = [
    "ls -la",
    "git status",
    "git add -A && git commit -m 'Fix the delay' && git log --oneline | head",
    "git -C . status",
    "git checkout -b topic",
    "git push -u origin main",
]


def timed(command, event):
    started = time.perf_counter()
    done = subprocess.run(command, input=event, capture_output=True, check=True)
    assert not done.stdout, done.stdout
    return time.perf_counter() - started


def main():
    hook = [Path(sys.executable).with_name("oxwatch"), "hook", "claude", "--agent", "claude"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        cases = {"python -c pass": ([sys.executable, "-c", "pass"], b"")}
        for line in LINES:
            event = {"cwd": folder, "tool_name": "Bash", "tool_input": {"command": line}}
            cases[line] = hook, json.dumps(event).encode()
        rounds = [[timed(*case) for case in cases.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(cases, medians, strict=True):
        print(f"{median * 1000:6.1f} ms  {median / medians[0]:4.1f}x  {name}")


if __name__ == "__main__":
    main()
