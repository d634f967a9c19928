#include "tf1/csv.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string>

namespace feedline::tf1 {
namespace {

constexpr int kExactDigits = 15;  // Any number of these, and its power of ten, is a whole double.
constexpr std::array<double, kExactDigits + 1> kPowers = {
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

// `text` is not empty.
bool parse_real(std::string_view text, double& value) {
  const bool negative = text[0] == '-';
  uint64_t digits = 0;
  int count = 0, before_point = -1;
  size_t i = negative;
  for (; i < text.size(); ++i) {
    if (const unsigned digit = text[i] - '0'; digit < 10 && count < kExactDigits) {
      digits = digits * 10 + digit, ++count;
    } else if (text[i] == '.' && before_point < 0) {
      before_point = count;
    } else {
      break;
    }
  }
  if (i == text.size() && count > 0) {
    const double size = double(digits) / kPowers[before_point < 0 ? 0 : count - before_point];
    value = negative ? -size : size;
    return true;
  }
  // Under a locale with decimal commas this stops early, and so declines.
  if (text.find_first_not_of("0123456789+-.eE ") != text.npos) return false;
  const std::string terminated(text);
  char* end;
  value = std::strtod(terminated.c_str(), &end);
  return *end == '\0';
}

bool parse_field(std::string_view text, char kind, Field& field) {
  field.integer = 0;
  if (text.empty()) return true;
  if (kind == 'f') return parse_real(text, field.real);
  if (kind != 'i' && kind != 'l') return text.find_first_of("\"\r\n") == text.npos;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, field.integer);
  const bool fits = kind == 'l' || field.integer == int32_t(field.integer);
  return result.ec == std::errc() && result.ptr == end && fits;
}

}  // namespace

bool parse_plain_record(std::string_view record, char delimiter, std::string_view kinds,
                        std::span<Field> fields) {
  size_t start = 0;
  for (size_t column = 0; column < fields.size(); ++column) {
    if (start > record.size()) return false;
    const size_t end = std::min(record.find(delimiter, start), record.size());
    fields[column].start = start, fields[column].size = end - start;
    if (!parse_field(record.substr(start, end - start), kinds[column], fields[column]))
      return false;
    start = end + 1;
  }
  return !record.empty() && start == record.size() + 1;
}

}  // namespace feedline::tf1
