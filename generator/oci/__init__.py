"""Images as the OCI formats describe them: references, manifests, layers and archives."""
