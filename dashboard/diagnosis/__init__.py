""" "Why didn't it remember?", replays and feedback. docs/diagnosis.md describes them."""
