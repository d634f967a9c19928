target_sources(kernels PRIVATE native/files/files.cpp native/files/lines.cpp native/files/numbers.cpp
               native/files/heads.cpp native/files/ring.cpp)
