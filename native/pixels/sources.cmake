target_sources(kernels PRIVATE
  native/pixels/filter.cpp native/pixels/painter.cpp native/pixels/resampler.cpp
  native/pixels/writer.cpp)
