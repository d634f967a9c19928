"""Batches as each framework's arrays. A framework is imported only when it is used."""
