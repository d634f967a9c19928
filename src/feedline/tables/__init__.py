"""Rows of text and of fixed length: CSV, lines and binary records."""
