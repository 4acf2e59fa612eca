"""mem0's hosted API, translated onto our services. See docs/integrations.md."""
