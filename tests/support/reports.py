"""A mutation report of any size, with its sources."""

import json


def write_report(worktree, files):
    """`files` has the number of survivors in each: one to a line."""

    def entry(name, survivors):
        source = "".join(f"size{n} = {n} > limit  # [/x]\u202e\n" for n in range(survivors))
        (worktree / name).write_text(source)
        mutants = [
            {
                "id": f"{name}{n}",
                "mutatorName": "EqualityOperator" if n % 2 else "BooleanLiteral",
                "replacement": f"changed{n}x",
                "status": "Survived",
                "coveredBy": ["t"],
                "location": {"start": {"line": n + 1, "column": 1}, "end": {"line": n + 1, "column": 5}},
            }
            for n in range(survivors)
        ]
        return {"language": "python", "source": source, "mutants": mutants}

    report = {"schemaVersion": "2", "thresholds": {"high": 80, "low": 60}}
    report["files"] = {name: entry(name, survivors) for name, survivors in files.items()}
    path = worktree / "reports/mutation/mutation.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".new").write_text(json.dumps(report))
    return path.with_suffix(".new").replace(path)
