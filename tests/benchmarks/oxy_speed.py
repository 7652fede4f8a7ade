"""oxy beside mcp-server-git and git, on repositories that this script builds.

    python tests/benchmarks/oxy_speed.py PATH/TO/mcp-server-git [FOLDER]

Install the peer in an environment of its own. FOLDER keeps the repositories for the next run.
Every figure is a median of calls that alternate between the two sides.
"""

import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from oxy.git import Repository
from oxy.seals.sealing import seal_commit
from oxy.seals.signer import current_signer

COMMITS, SEALED, FILES, ROUNDS = 3_000, 1_000, 600, 41
OXY = [sys.executable, "-P", "-m", "oxy"]


def run(repo, *command, **options):
    return subprocess.run(command, cwd=repo, check=True, capture_output=True, **options).stdout.decode()


def name_of(file):
    return f"src/package{file % 30}/module{file}.py"


def build(repo, commits):
    """Each commit edits two files. An agent with a path scope has sealed the last thousand."""
    rng, start = random.Random(0), int(time.time()) - 60 * commits
    files = [[f"value_{line} = {rng.random()}\n" for line in range(80)] for _ in range(FILES)]
    script = []
    for number in range(commits):
        script.append(
            f"commit refs/heads/main\ncommitter Dev <dev@example.com> {start + 60 * number} +0000\n"
        )
        script.append(f"data <<.\nChange {number}\n\nWith a line that says why.\n.\n")
        for file in rng.sample(range(FILES), 2) if number else range(FILES):
            files[file][rng.randrange(80)] = f"value = {number}\n"
            script.append(f"M 644 inline {name_of(file)}\ndata <<.\n{''.join(files[file])}.\n")
    run(None, "git", "init", "-qb", "main", repo)
    run(repo, "git", "fast-import", input="".join(script).encode())
    opened, signer = Repository.open(repo), current_signer()
    tip, *rest = run(repo, "git", "rev-list", "--reverse", f"-{SEALED + 1}", "main").split()
    for commit in opened.objects.commits(rest):
        committer = f"Dev <dev@example.com> {int(time.time())} +0000".encode()
        raw = commit.with_parents((tip,)).with_header(b"committer", committer).encode()
        tip = seal_commit(opened, signer, raw, "main")
    run(repo, "git", "reset", "-q", "--hard", tip)
    run(repo, "git", "gc", "-q")


def prepare(folder):
    os.environ.update(HOME=str(folder), GIT_CONFIG_NOSYSTEM="1", OXY_HOME=str(folder / ".oxy"))
    if not (folder / ".oxy").exists():
        run(folder, *OXY, "identity", "create", "--name", "Dev", "--email", "dev@example.com")
        run(folder, *OXY, "identity", "delegate", "agent", "--path", "src/**")
    os.environ["OXY_HOME"] = str(folder / ".oxy-agents/agent")
    repos = [folder / "small", folder / "large"]
    for repo, commits in zip(repos, (COMMITS, 10 * COMMITS), strict=True):
        if not repo.exists():
            build(repo, commits)
    return repos


def client(command, *arguments):
    return Client(StdioServerParameters(command=command, args=[*map(str, arguments)], env=dict(os.environ)))


async def race(*sides):
    """Each side is a client, and a function from the round's number to a tool and its arguments."""
    times = [[] for _ in sides]
    for number in range(ROUNDS + 1):
        for (server, request), taken in list(zip(sides, times, strict=True))[:: 1 if number % 2 else -1]:
            tool, arguments = request(number)
            start = time.perf_counter()
            result = await server.call_tool(tool, arguments)
            taken.append(time.perf_counter() - start)
            assert not result.is_error, result.content
    return [statistics.median(taken[1:]) for taken in times]


def row(name, ours, theirs):
    print(f"  {name:<44}{ours * 1000:>9.1f} ms{theirs * 1000:>9.1f} ms{ours / theirs:>8.2f}", flush=True)
    return ours / theirs


def edit(repo, file, text):
    with (repo / name_of(file)).open("a") as source:
        source.write(f"{text}\n")


async def beside_the_peer(repo, peer):
    print(f"Over MCP, {COMMITS:,} commits: oxy, mcp-server-git, ratio")
    for file in range(3):
        edit(repo, file, "edited = True")
    ids, at = run(repo, "git", "rev-list", f"-{SEALED}", "HEAD").split(), {"repo_path": str(repo)}
    async with client(*OXY, "mcp", repo) as ours, client(peer, "--repository", repo) as theirs:

        async def compare(name, mine, peers):
            return row(name, *await race((ours, mine), (theirs, peers)))

        def their_log(n):
            return "git_log", {**at, "max_count": 20}

        def their_diff(n):
            return "git_diff", {**at, "target": "HEAD"}

        ratios = [
            await compare("status", lambda n: ("status", {}), lambda n: ("git_status", at)),
            await compare("log 20", lambda n: ("log", {}), their_log),
            await compare(
                "show, a new commit each time",
                lambda n: ("show", {"change": ids[-1 - n]}),
                lambda n: ("git_show", {**at, "revision": ids[-1 - n]}),
            ),
            await compare("diff", lambda n: ("diff", {}), their_diff),
        ]
        print(f"  geometric mean {statistics.geometric_mean(ratios):.2f}\nHarder for oxy:")
        await compare(
            "log 20, seals never seen before",
            lambda n: ("log", {"revset": f"::{ids[20 * n + 20]}"}),
            their_log,
        )
        (repo / "new.py").write_text("new = True\n")
        await compare("diff with a new file, which the peer omits", lambda n: ("diff", {}), their_diff)
    (repo / "new.py").unlink()
    run(repo, "git", "checkout", "-q", ".")


def timed(repo, *command):
    start = time.perf_counter()
    output = run(repo, *command)
    return time.perf_counter() - start, output


def thousand_seals(repo):
    signers = repo.with_name("allowed-signers")
    signers.write_text(run(repo, *OXY, "trust", "allowed-signers"))
    base = run(repo, "git", "rev-parse", f"HEAD~{SEALED}").strip()
    verify = [*OXY, "verify", f"{base}..@", "--json"]
    ours = [timed(repo, *verify)[0] for _ in range(3)]
    theirs, marks = timed(
        repo, "git", "-c", f"gpg.ssh.allowedSignersFile={signers}", "log", "--format=%G?", f"{base}.."
    )
    ours += [timed(repo, *verify)[0] for _ in range(4)]
    assert marks.split() == ["G"] * SEALED
    print(f"{SEALED:,} seals, whole command: oxy verify (scope too), git log --format=%G? (once), ratio")
    print(f"  {1 / row('verify', statistics.median(ours), theirs):.0f} times as fast")


async def ten_times_the_history(small, large):
    print(f"Over MCP: {10 * COMMITS:,} commits, {COMMITS:,} commits, ratio")
    tips = {repo: run(repo, "git", "rev-parse", "HEAD").strip() for repo in (small, large)}

    def committing(repo):
        def request(number):
            edit(repo, 0, f"round = {number}")
            return "commit", {"message": f"Round {number}", "paths": [name_of(0)]}

        return request

    async with client(*OXY, "mcp", large) as big, client(*OXY, "mcp", small) as little:
        row("log 20", *await race((big, lambda n: ("log", {})), (little, lambda n: ("log", {}))))
        row("commit", *await race((big, committing(large)), (little, committing(small))))
    cold = [[timed(repo, *OXY, "log", "--json")[0] for repo in (large, small)] for _ in range(7)]
    row("oxy log --json, whole command", *map(statistics.median, zip(*cold, strict=True)))
    for repo, tip in tips.items():
        run(repo, "git", "reset", "-q", "--hard", tip)


def main(peer, folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(folder or scratch).resolve()
        home.mkdir(exist_ok=True)
        small, large = prepare(home)
        asyncio.run(beside_the_peer(small, peer))
        thousand_seals(small)
        asyncio.run(ten_times_the_history(small, large))


if __name__ == "__main__":
    main(*sys.argv[1:])
