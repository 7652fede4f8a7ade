"""How a human gets in: an HTTP API on a unix socket, and its client."""
