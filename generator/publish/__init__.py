"""The gate, and what passes it: staging, tags, attachments, signatures and retention."""
