"""The console: the pages on which people see, correct and measure the memory. `site` holds them together."""
