"""Answering "why didn't it remember?". Start reading at `complaints`."""
