"""A kernel is never run here, so its language needs no names."""
