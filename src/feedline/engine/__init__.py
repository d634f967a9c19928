"""Runs a dataset: order, random numbers, planner, executor and statistics."""
