"""Takes checkpoints round the gate's calls, without keeping the event loop or an agent waiting."""
