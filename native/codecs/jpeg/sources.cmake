target_sources(kernels PRIVATE
  native/codecs/jpeg/decoder.cpp native/codecs/jpeg/header.cpp native/codecs/jpeg/huffman.cpp
  native/codecs/jpeg/job.cpp native/codecs/jpeg/orientation.cpp native/codecs/jpeg/scan.cpp native/codecs/jpeg/seek.cpp native/codecs/jpeg/window.cpp)
