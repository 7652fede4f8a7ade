"""Setting a repository up for its agents, and checking that it still is."""
