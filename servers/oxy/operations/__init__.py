"""Everything that moves a ref, under one lock and recorded in one log."""
