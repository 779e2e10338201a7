"""What the trainer and the evaluator share: photos, boxes, label names, and what counts as a hit."""
