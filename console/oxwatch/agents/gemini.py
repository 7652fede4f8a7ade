"""Gemini CLI."""

from oxwatch.agents.adapter import TOOL_SECONDS, Adapter


class Gemini(Adapter):
    name = program = "gemini"
    title, folder = "Gemini CLI", ".gemini"
    start = "Start `gemini` here, and trust the folder when it asks."
    server_file, variable = ".gemini/settings.json", "${%s}"
    server_timeouts = (("timeout", TOOL_SECONDS * 1000),)
    server_trust = "trust", True


ADAPTER = Gemini()
