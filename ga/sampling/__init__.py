"""Labelled images to training patches: synthesis of positives and mining of negatives."""
