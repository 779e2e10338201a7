"""Measure detectors on labelled images."""
