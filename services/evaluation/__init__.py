"""Measuring recall on labelled questions, and fitting its weights."""
