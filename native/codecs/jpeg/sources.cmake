target_sources(kernels PRIVATE
  native/codecs/jpeg/decoder.cpp native/codecs/jpeg/header.cpp native/codecs/jpeg/huffman.cpp
  native/codecs/jpeg/job.cpp native/codecs/jpeg/orientation.cpp native/codecs/jpeg/scan.cpp native/codecs/jpeg/seek.cpp native/codecs/jpeg/window.cpp)
target_sources(kernels PRIVATE
  native/codecs/jpeg/seek_file.cpp native/codecs/jpeg/seek_fill.cpp native/codecs/jpeg/seek_store.cpp)
