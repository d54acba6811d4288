"""What changed between two locks or published images."""
