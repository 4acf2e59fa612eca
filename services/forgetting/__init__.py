"""How memories end: forgetting, deletion and erasure."""
