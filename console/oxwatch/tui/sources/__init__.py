"""Where the state comes from: the supervisor, the two programs, and the disk."""
