"""Images and audio: kept as encrypted files, and found by the text that is read from them."""
