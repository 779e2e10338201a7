"""Labelled images to samples to an evolved table."""
