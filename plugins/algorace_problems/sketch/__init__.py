"""Summaries of streams of 64-bit keys."""
