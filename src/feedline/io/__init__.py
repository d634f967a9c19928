"""Bytes on disk and at URLs: paths, reads, compression and the cache of indexes."""
