target_sources(kernels PRIVATE
  native/jpeg/decoder.cpp native/jpeg/header.cpp native/jpeg/huffman.cpp
  native/jpeg/job.cpp native/jpeg/orientation.cpp native/jpeg/scan.cpp native/jpeg/seek.cpp native/jpeg/window.cpp)
