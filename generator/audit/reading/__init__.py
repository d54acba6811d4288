"""Scans an image's layers for the facts that the rules need. Every byte of them is untrusted."""
