"""Queues, the threads that fill them, and the producers and batches made of both."""
