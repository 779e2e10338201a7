"""Labelled data sets, read from the files that labelling tools write."""

from bitspot.datasets.loading import FORMATS, load_backgrounds, load_dataset
from bitspot.datasets.records import Dataset, Problem

__all__ = ["FORMATS", "Dataset", "Problem", "load_backgrounds", "load_dataset"]
