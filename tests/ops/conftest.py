from images.conftest import isa  # noqa: F401
