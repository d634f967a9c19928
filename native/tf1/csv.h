// The common case of TensorFlow's `decode_csv`: no quotes, and numbers in plain decimal.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace feedline::tf1 {

// One field: where it lies in its record, and its value if its column holds numbers.
struct Field {
  int64_t start, size;
  union {
    int64_t integer;
    double real;
  };
};

// `kinds` has a letter for each of `fields`: 'i' for int32, 'l' for int64, 'f' for a float, or
// any other for text. An empty field is 0. Returns false for anything else, valid or not.
bool parse_plain_record(std::string_view record, char delimiter, std::string_view kinds,
                        std::span<Field> fields);

}  // namespace feedline::tf1
