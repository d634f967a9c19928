"""TensorFlow's tree of modules: what is in it, what is not, and running a script against it."""
