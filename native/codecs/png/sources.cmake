target_sources(kernels PRIVATE native/codecs/png/decoder.cpp native/codecs/png/header.cpp)
