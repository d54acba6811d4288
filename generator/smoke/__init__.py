"""The two released modules that docs/api.md teaches. What they offer lives in `generator.verify`."""
