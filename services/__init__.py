"""What acts across the layers of memory."""
