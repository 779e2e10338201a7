"""A tiny object detector."""
