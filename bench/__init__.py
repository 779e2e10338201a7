"""Benchmarks, and the scripts that rebuild what bitspot ships."""
