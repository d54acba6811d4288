"""A client for registries, over the OCI distribution API: TLS, logins, retries and referrers."""
