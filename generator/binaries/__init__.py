"""What compiled files say about themselves, and where the system libraries that they need come from."""
