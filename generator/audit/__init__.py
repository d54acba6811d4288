"""Reads any image without running it."""
