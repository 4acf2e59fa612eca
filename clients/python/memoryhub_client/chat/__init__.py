"""Memory for an OpenAI-style chat client."""
