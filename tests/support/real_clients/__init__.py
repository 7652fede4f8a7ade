"""Real coding-agent clients, run for one turn against a scripted model. Linux only, and opt-in:

    python -m tests.support.real_clients.install /tmp/clients
    REAL_CLIENTS=/tmp/clients scripts/test tests/test_real_clients.py

A client gets a throwaway home and a network namespace in which the model is all that it can reach. Its own
permission prompts and sandbox are off, so script only steps that stay in the test's folder.
"""

from tests.support.real_clients.launchers import CLIENTS
from tests.support.real_clients.steps import Edit, Mcp, Read, Say, Shell, ToolCall, Write
from tests.support.real_clients.turn import Turn, needs_real_clients, run_turn

__all__ = [
    "CLIENTS",
    "Edit",
    "Mcp",
    "Read",
    "Say",
    "Shell",
    "ToolCall",
    "Turn",
    "Write",
    "needs_real_clients",
    "run_turn",
]
