"""Other detectors, for measuring the tables against."""
