"""Training scenes from a template or a handful of examples, pasted on generated and given backgrounds."""
