#include "files/numbers.h"

#include <algorithm>
#include <charconv>
#include <concepts>
#include <limits>

namespace feedline::files {
namespace {

// Each reader takes a cell's start, and returns where the number ends, or null.

const char* read(const char* at, const char* end, int64_t& value) {
  const auto result = std::from_chars(at, end, value);
  return result.ec == std::errc() && (*at != '0' || result.ptr == at + 1) ? result.ptr : nullptr;
}

const char* append_digits(const char* at, const char* end, uint64_t& digits) {
  for (; at != end && static_cast<unsigned char>(*at - '0') < 10; ++at) {
    digits = digits * 10 + static_cast<uint64_t>(*at - '0');
  }
  return at;
}

template <std::floating_point T>
const char* read(const char* start, const char* end, T& value) {
  constexpr ptrdiff_t kMostDigits = 19;  // These cannot overflow 64 bits.
  constexpr uint64_t kExact = uint64_t{1} << std::numeric_limits<T>::digits;
  static constexpr T kPowers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10};
  static constexpr T kSigns[] = {1, -1};  // A table, since a branch on the sign is a coin toss.

  const bool negative = start != end && *start == '-';
  uint64_t digits = 0;
  const char* at = append_digits(start + negative, end, digits);
  const ptrdiff_t whole = at - (start + negative);
  ptrdiff_t decimals = 0;
  if (at != end && *at == '.') {
    const char* fraction = at + 1;
    at = append_digits(fraction, end, digits);
    decimals = at - fraction;
  }
  // The quotient of two exact numbers is correctly rounded.
  if (whole > 0 && whole + decimals <= kMostDigits && digits <= kExact &&
      decimals < std::ssize(kPowers) && (at == end || (*at != 'e' && *at != 'E'))) {
    value = kSigns[negative] * (static_cast<T>(static_cast<int64_t>(digits)) / kPowers[decimals]);
    return at;
  }
#ifdef __cpp_lib_to_chars
  if (whole > 0) {
    const auto result = std::from_chars(start, end, value);
    if (result.ec == std::errc()) return result.ptr;
  }
#endif
  return nullptr;
}

}  // namespace

bool read_numbers(std::string_view text, char delimiter, std::span<const Target> targets,
                  size_t row) {
  while (text.ends_with('\n') || text.ends_with('\r')) text.remove_suffix(1);
  const char* at = text.data();
  const char* const end = at + text.size();
  for (const Target& target : targets) {
    if (&target != targets.data() && (at == end || *at++ != delimiter)) return false;
    if (const auto* floats = std::get_if<float*>(&target.first)) {
      at = read(at, end, (*floats)[row * target.stride]);
    } else if (const auto* integers = std::get_if<int64_t*>(&target.first)) {
      at = read(at, end, (*integers)[row * target.stride]);
    } else if (const auto* doubles = std::get_if<double*>(&target.first)) {
      at = read(at, end, (*doubles)[row * target.stride]);
    } else {
      at = at != end && *at == '"' ? nullptr : std::find(at, end, delimiter);
    }
    if (at == nullptr) return false;
  }
  return std::all_of(at, end, [&](char c) { return c == delimiter; });
}

}  // namespace feedline::files
