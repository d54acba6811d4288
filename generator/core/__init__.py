"""What every package shares: errors, findings, versions, files, retries and progress."""
