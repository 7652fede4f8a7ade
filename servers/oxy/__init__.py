"""Version control on any git repository, where every change is sealed."""
