"""Write a model as constant C data, beside the C99 runtime in `runtime/`."""
