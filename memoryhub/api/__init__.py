"""The HTTP API, one module to a resource."""
