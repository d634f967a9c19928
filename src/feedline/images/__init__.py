"""Images whose pixels are still to be made, and the codecs and kernels that make them."""
