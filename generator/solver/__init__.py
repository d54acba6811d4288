"""Which releases of a framework, CUDA, cuDNN and Python work together, and on a machine, by the tables."""
