cmake_minimum_required(VERSION 3.18...4.0)
project(feedline LANGUAGES CXX)

option(FEEDLINE_WERROR "Treat compiler warnings as errors" OFF)
option(FEEDLINE_DRIVER "Build the program of tests/arm instead of the extension" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(FEEDLINE_WARNINGS -Wall -Wextra $<$<BOOL:${FEEDLINE_WERROR}>:-Werror>)

# The kernels are a plain C++ library that knows nothing of Python. Each folder adds its own files.
add_library(kernels STATIC)
target_include_directories(kernels PUBLIC native)
target_compile_options(kernels PRIVATE ${FEEDLINE_WARNINGS})
file(GLOB_RECURSE parts CONFIGURE_DEPENDS native/sources.cmake)
foreach(part ${parts})
  include(${part})
endforeach()

if(FEEDLINE_DRIVER)
  add_executable(driver tests/arm/driver.cpp)
  target_compile_options(driver PRIVATE ${FEEDLINE_WARNINGS} -ffp-contract=off)
  target_link_libraries(driver PRIVATE kernels)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS native/bindings/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE ${bindings})
target_compile_options(_native PRIVATE ${FEEDLINE_WARNINGS})
target_link_libraries(_native PRIVATE kernels)
install(TARGETS _native LIBRARY DESTINATION feedline)
