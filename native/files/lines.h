// Finds where the lines of a text, or the rows of a table, begin and end. It reads no cell.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace feedline::files {

constexpr int kNoDelimiter = -1;

// A line ends at LF, CRLF or CR. With a delimiter, rows of nothing but delimiters, spaces and tabs
// are left out. With quoting, a cell that begins with a quote, after any spaces, may hold line
// ends.
struct Dialect {
  int64_t skip = 0;  // Lines up to this number are left out, whatever they hold.
  int delimiter = kNoDelimiter;
  bool quoting = false;
  bool strict = false;  // Whether a quoted cell on one line must also end at its closing quote.
};

struct Row {
  int64_t start;
  int64_t size;  // With the line end.
  int64_t line;  // Where the row begins.
};

struct Scan {
  std::vector<Row> rows;
  size_t used = 0;           // The next scan begins at this byte,
  int64_t line = 0;          // which is on this line.
  bool stray_quote = false;  // The row there opens a quote that nothing closes.
};

// The whole rows of `text`, which begins a row on line `line`. `last` says that no text follows.
Scan scan_lines(std::string_view text, bool last, int64_t line, const Dialect& dialect);

}  // namespace feedline::files
