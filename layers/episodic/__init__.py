"""Episodic memory: what was said and done, and when."""
