"""Sessions, and the state that they hold between runs."""
