"""What an LLM adds, in jobs of its own, to what the hub has already stored without one."""
