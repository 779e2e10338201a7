"""Find a detector's limits by treating it as the observer in vision experiments."""
