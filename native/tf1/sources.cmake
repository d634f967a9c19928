target_sources(kernels PRIVATE native/tf1/bilinear.cpp native/tf1/csv.cpp)
# A fused multiply-add would round once where TensorFlow rounds twice.
set_source_files_properties(native/tf1/bilinear.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
