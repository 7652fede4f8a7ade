"""usage: killing.py REPOSITORY FOLDER ARGUMENT...

Run an oxy command in copies of a repository, FOLDER/1, FOLDER/2 and so on. In copy N its process group gets
SIGKILL at step N. It stops after the first copy in which the command ran to its end.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from oxkit import cli
from oxy.commands import app
from oxy.operations import committing, undoing  # noqa: F401  (imported once, not in each copy)

# While git runs, before each statement to the op log, and before a file is replaced.
STEPS = {("os", "waitpid"), ("Connection", "execute"), ("os", "replace")}


def die_at(step):
    count = itertools.count(1)

    def watch(frame, event, function):
        if event == "c_call":
            owner = function.__qualname__.rpartition(".")[0] or function.__module__.replace("posix", "os")
            if (owner, function.__name__) in STEPS and next(count) == step:
                os.killpg(0, signal.SIGKILL)

    sys.setprofile(watch)


def main(repository, folder, *arguments):
    step, code = 0, -signal.SIGKILL
    while code == -signal.SIGKILL:
        step += 1
        copy = shutil.copytree(repository, Path(folder, str(step)))
        if not (child := os.fork()):
            os.setsid()
            os.chdir(copy)
            die_at(step)
            os._exit(cli.run(app, ["--json", *arguments]))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
