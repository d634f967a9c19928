"""Samples in memory: chunks, their columns, and what the engine asks of a source."""
