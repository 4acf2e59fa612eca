"""What every layer shares: owners, memories, passages, jobs, traces and policy."""
