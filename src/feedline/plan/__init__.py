"""From a dataset's steps to the stages that transform a chunk."""
