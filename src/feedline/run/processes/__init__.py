"""`loader(processes=n)`: the threads hand the user's own code, and nothing else, to processes."""
