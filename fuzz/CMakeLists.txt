# The kernels under sanitizers, with clang. run.py drives this.
cmake_minimum_required(VERSION 3.18...4.0)
project(feedline_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O1 -gline-tables-only -ffp-contract=off -D_GLIBCXX_ASSERTIONS -Wall -Wextra)
include_directories(../native)

# Each NAME_KIND.cpp becomes a program, linked to a copy of the kernels with the same sanitizers.
function(add_programs kind compile link)
  add_library(kernels_${kind} STATIC ${ARGN})
  target_compile_options(kernels_${kind} PUBLIC ${compile} -fno-sanitize-recover=all)
  target_link_options(kernels_${kind} PUBLIC ${link} -pthread)
  file(GLOB programs CONFIGURE_DEPENDS *_${kind}.cpp)
  foreach(program ${programs})
    get_filename_component(name ${program} NAME_WE)
    add_executable(${name} ${program})
    target_link_libraries(${name} kernels_${kind})
  endforeach()
endfunction()

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ../native/*.cpp)
list(FILTER kernels EXCLUDE REGEX "native/bindings/")
# Tracing every comparison of the inner loops would slow them tenfold, and teach the fuzzer nothing.
file(GLOB_RECURSE loops ../native/simd/*.cpp ../native/pixels/*.cpp)
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)

add_programs(fuzz -fsanitize=fuzzer-no-link,address,undefined -fsanitize=fuzzer,address,undefined ${kernels})
add_programs(threads -fsanitize=thread -fsanitize=thread ${kernels})
