"""Reuse of stored verdicts: what each depended on, and where they are kept."""
