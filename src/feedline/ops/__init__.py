"""Ops describe a change to one field. They touch no pixels: the engine runs them."""
