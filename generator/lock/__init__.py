"""Resolves entries to exact, hashed packages, and stores them."""
