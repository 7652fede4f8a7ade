"""Parses a command line and follows it to the programs that it would start. It knows no git."""
