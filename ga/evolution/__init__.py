"""The genetic algorithm: fitness, operators, and the searches over bits, cells and codes."""
