target_sources(kernels PRIVATE
  native/records/crc32c.cpp native/records/example.cpp native/records/framing.cpp
  native/records/serialise.cpp native/records/tar.cpp)
