"""Where samples come from: a file per source, behind the two protocols in `base`."""
