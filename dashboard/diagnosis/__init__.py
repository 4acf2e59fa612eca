""" "Why didn't it remember?", replays and feedback. docs/reviewer.md describes them."""
