"""The bit table, its file, scanning, grouping, baselines and the C export."""
