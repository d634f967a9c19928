// Every header that the *.inl files use. It is included before the instruction set is widened, so
// that no inline function which other files share is compiled with instructions they may lack.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "simd/dispatch.h"
