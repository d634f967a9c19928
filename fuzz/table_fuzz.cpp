// The row scanner and the number parser. The first two bytes choose a dialect and a place to cut.
#include <cstdlib>
#include <string>

#include "files/lines.h"
#include "files/numbers.h"

using namespace feedline::files;

namespace {

void check(bool condition) {
  if (!condition) std::abort();
}

// Where the text is cut into pieces must not change the rows.
void check_rows(std::string_view text, size_t cut, const Dialect& dialect) {
  const Scan whole = scan_lines(text, true, 1, dialect);
  Scan pieces = scan_lines(text.substr(0, cut), false, 1, dialect);
  if (!pieces.stray_quote) {
    const Scan rest = scan_lines(text.substr(pieces.used), true, pieces.line, dialect);
    for (Row row : rest.rows) {
      row.start += static_cast<int64_t>(pieces.used);
      pieces.rows.push_back(row);
    }
    pieces.stray_quote = rest.stray_quote;
  }
  check(pieces.stray_quote == whole.stray_quote && pieces.rows.size() == whole.rows.size());
  for (size_t i = 0; i < whole.rows.size(); ++i) {
    const Row &a = whole.rows[i], &b = pieces.rows[i];
    check(a.start == b.start && a.size == b.size && a.line == b.line);
  }
}

void check_numbers(std::string_view text) {
  float single;
  double wide;
  int64_t integer;
  const Target one[] = {{&single, 1}}, several[] = {{&wide, 1}, {}, {&integer, 1}};
  const std::string terminated(text);
  if (read_numbers(text, ',', one, 0)) check(single == std::strtof(terminated.c_str(), nullptr));
  if (read_numbers(text, ',', several, 0)) check(wide == std::strtod(terminated.c_str(), nullptr));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const std::string_view text(reinterpret_cast<const char*>(data) + 2, size - 2);
  const bool table = data[0] & 4;
  const bool quoting = table && (data[0] & 8), strict = data[0] & 16;
  check_rows(text, data[1], {data[0] & 3, table ? ',' : kNoDelimiter, quoting, strict});
  check_numbers(text);
  return 0;
}
