"""What an append to the transparency log costs at two sizes, and what checking the larger log costs.

python tests/benchmarks/seal_log.py [APPENDS]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from oxy import tlog
from oxy.git import Repository
from oxy.seals.identities import create_identity
from oxy.tlog.audit import audit


def seconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def main(appends):
    with TemporaryDirectory() as folder:
        os.environ["HOME"] = folder
        signer = create_identity(Path(folder, ".oxy"), "Dev", "dev@example.com")

        def append(repo):
            tlog.record_seals(repo, signer, [os.urandom(20).hex()], "main")

        repos = {}
        for size in (10, appends):
            subprocess.run(["git", "init", "-q", f"{folder}/{size}"], check=True)
            repos[size] = Repository.open(Path(folder, str(size)))
            for _ in range(size):
                append(repos[size])
        rounds = [[seconds(append, repo) for repo in repos.values()] for _ in range(50)]
        for size, times in zip(repos, zip(*rounds, strict=True), strict=True):
            print(f"append after {size:,} appends: {median(times) * 1000:.1f} ms")
        print(f"verify against the pin: {seconds(audit, repos[appends]):.2f} s")
        (repos[appends].state_dir / "tlog.json").unlink()
        print(f"verify at first sight: {seconds(audit, repos[appends]):.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3_000)
