"""images.yaml to frozen specs."""
