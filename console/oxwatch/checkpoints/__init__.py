"""Keeps what a worktree held before and after each call, and puts it back. Safe between processes."""
