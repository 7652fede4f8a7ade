"""Find each language's sources and mutants."""
