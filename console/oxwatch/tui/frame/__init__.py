"""What surrounds every view: the top rows, the keys, and the screens that any view can open."""
