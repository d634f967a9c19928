"""The file formats that libraries decode: every image that the native decoders decline."""
