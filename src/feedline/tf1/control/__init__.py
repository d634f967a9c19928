"""Ops that steer a run: order, branches, loops, checks, feeds and variables."""
