"""Talking to any OpenAI-compatible chat endpoint, and doubting what it says."""
