"""The agents at work: their sessions and turns, what the human tells them, and the check when they stop."""
