target_sources(kernels PRIVATE native/records/crc32c.cpp)
