"""The events that real clients sent in one turn; `real_clients/record_events.py` has its steps."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "fixtures/events"


def recorded(name, repository, home):
    text = (FOLDER / f"{name}.jsonl").read_text()
    for placeholder, path in {"REPOSITORY": repository, "HOME": home, "SCRATCH": home}.items():
        text = text.replace(f"{{{placeholder}}}", json.dumps(str(path))[1:-1])
    return [json.loads(line) for line in text.splitlines()]
