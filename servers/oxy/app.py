"""The program that each module under `commands/` adds to."""

from oxkit import App

app = App(
    "oxy",
    "Version control for agents and their people, on any git repository: sealed commits, previews and undo.",
    envelope=False,
    groups={
        "bookmark": "Bookmarks, which are git's branches.",
        "tag": "Tags.",
        "op": "The operations that oxy has run here.",
        "kept": "The tips that oxy rewrote, undid or pushed over.",
        "identity": "Your signing key, and the agents that you delegate to.",
        "trust": "Whose seals this repository accepts.",
        "tlog": "The transparency log of seals and pushes.",
    },
    examples=[
        'oxy identity create --name "Your Name" --email you@example.com',
        'oxy commit -m "Cap the retry delay" src/retry.py',
        'oxy log -r "trunk()..@"',
        "oxy push --force --dry-run",
    ],
)
