"""What a git command would destroy, found by reading."""
