"""Moving memory in and out of the hub: importing other products' files, and exporting and restoring our own."""
