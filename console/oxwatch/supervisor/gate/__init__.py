"""Every call's way in: judged, held for a human if need be, and journalled."""
