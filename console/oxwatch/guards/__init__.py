"""What a command line would destroy."""
