"""Finding a working OpenCL device, and kernels on plain arrays."""
