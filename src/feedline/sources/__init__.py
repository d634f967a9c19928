"""Sources of image files, other whole files, arrays and Python code."""
