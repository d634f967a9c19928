"""Bytes on disk: files and URLs, record framing, indexes and images."""
