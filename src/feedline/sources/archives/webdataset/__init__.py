"""WebDataset shards: tar files whose members make up samples."""
