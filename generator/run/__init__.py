"""Which image `run` starts, and with which flags."""
