target_sources(kernels PRIVATE
  native/pixels/erase.cpp native/pixels/filter.cpp native/pixels/painter.cpp
  native/pixels/resampler.cpp native/pixels/writer.cpp
  native/pixels/edits/editor.cpp native/pixels/edits/moves.cpp native/pixels/edits/tables.cpp)
