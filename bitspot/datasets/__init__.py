"""Labelled data sets, read from the files that labelling tools write."""

from bitspot.datasets.backgrounds import load_backgrounds, training_photos
from bitspot.datasets.formats import FORMATS
from bitspot.datasets.loading import load_dataset
from bitspot.datasets.records import Dataset, Problem

__all__ = ["FORMATS", "Dataset", "Problem", "load_backgrounds", "load_dataset", "training_photos"]
