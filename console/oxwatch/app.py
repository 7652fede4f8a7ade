"""The `oxwatch` program, to which each module of `commands` adds."""

from oxkit import App

app = App(
    "oxwatch",
    "Watch coding agents work, and decide on their destructive calls before those run.",
    default="console",
    examples=["oxwatch demo", "oxwatch init claude", "oxwatch", "oxwatch serve --http 8787"],
)
