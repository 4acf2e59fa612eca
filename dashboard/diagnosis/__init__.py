"""Diagnosing why something was not remembered, replays and feedback. docs/reviewer.md describes them."""
