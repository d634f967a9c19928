set(tf1_pixels native/tf1/bilinear.cpp native/tf1/colour.cpp native/tf1/weighted.cpp)
target_sources(kernels PRIVATE ${tf1_pixels} native/tf1/csv.cpp)
# A fused multiply-add would round differently from TensorFlow.
set_source_files_properties(${tf1_pixels} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
