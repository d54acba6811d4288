"""CUDA and cuDNN: their releases, their libraries, and the GPUs that compiled code reaches."""
