"""The two released modules that docs/testing.md teaches. What they offer lives in `generator.verify`."""
