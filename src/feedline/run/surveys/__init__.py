"""Passes over a whole dataset that give a summary of it."""
