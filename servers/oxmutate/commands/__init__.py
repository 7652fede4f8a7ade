"""oxmutate's commands, and what a person reads of their results."""
