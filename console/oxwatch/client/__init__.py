"""What an agent's own processes use to reach a supervisor. It starts fast, and imports no library."""
