// Reads table rows whose wanted cells are plain numbers. Narrow on purpose: whatever else a row
// holds (quotes, spaces, missing cells, `007`) is left to pyarrow, which gives the same numbers.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

namespace feedline::files {

// Where a column's values go: that of row `i` to `first[i * stride]`. By default, nowhere.
struct Target {
  std::variant<std::monostate, float*, double*, int64_t*> first;
  size_t stride = 0;
};

// Reads row number `row`, which has a cell for each target, then only delimiters. False if not.
bool read_numbers(std::string_view text, char delimiter, std::span<const Target> targets,
                  size_t row);

}  // namespace feedline::files
