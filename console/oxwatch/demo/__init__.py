"""A scripted agent in a temporary repository, driving the real servers."""
