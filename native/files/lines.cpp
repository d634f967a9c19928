#include "files/lines.h"

#include <algorithm>

namespace feedline::files {
namespace {

// Remembers where a character next occurs, so that each byte is searched once.
class Finder {
 public:
  Finder(std::string_view text, char wanted) : text_(text), wanted_(wanted) { search(0); }

  // The first place at or after `position`, which never decreases, or else the text's size.
  size_t from(size_t position) {
    if (found_ < position) search(position);
    return found_;
  }

 private:
  void search(size_t position) { found_ = std::min(text_.find(wanted_, position), text_.size()); }

  std::string_view text_;
  char wanted_;
  size_t found_;
};

class Scanner {
 public:
  Scanner(std::string_view text, bool last, const Dialect& dialect)
      : text_(text), last_(last), dialect_(dialect) {}

  Scan scan(int64_t line) {
    Scan result{.rows = {}, .line = line};
    while (result.used < text_.size()) {
      const size_t start = result.used;
      const bool skipped = result.line <= dialect_.skip;
      position_ = start;
      lines_ = 1;
      if (dialect_.quoting && !skipped && !pass_quoted_cells(start)) {
        result.stray_quote = last_ || position_ < text_.size();
        break;
      }
      const size_t end = line_end();
      position_ = after(end);
      if (position_ == text_.size() && !last_) break;  // More of the row, or an LF, may follow.
      if (!skipped && !is_blank(text_.substr(start, end - start))) {
        result.rows.push_back(
            {static_cast<int64_t>(start), static_cast<int64_t>(position_ - start), result.line});
      }
      result.used = position_;
      result.line += lines_;
    }
    return result;
  }

 private:
  size_t line_end() { return std::min(lf_.from(position_), cr_.from(position_)); }

  size_t after(size_t line_end) const {
    return std::min(line_end + (text_.substr(line_end).starts_with("\r\n") ? 2 : 1), text_.size());
  }

  bool is_delimiter(char c) const { return static_cast<unsigned char>(c) == dialect_.delimiter; }

  bool is_padding(char c) const { return (c == ' ' || c == '\t') && !is_delimiter(c); }

  bool is_blank(std::string_view row) const {
    const auto blank = [&](char c) { return is_delimiter(c) || is_padding(c); };
    return dialect_.delimiter != kNoDelimiter && std::ranges::all_of(row, blank);
  }

  // Moves past the last quote of the row that begins at `start`. False if a cell is left open.
  bool pass_quoted_cells(size_t start) {
    while (quote_.from(position_) < line_end()) {
      size_t cell = quote_.from(position_);
      position_ = cell + 1;
      while (cell > start && is_padding(text_[cell - 1])) --cell;
      if ((cell == start || is_delimiter(text_[cell - 1])) && !pass_closing_quote()) return false;
    }
    return true;
  }

  bool pass_closing_quote() {
    const int64_t lines_before = lines_;
    for (;; ++position_) {  // Two quotes in a row stand for one.
      for (; line_end() < quote_.from(position_); ++lines_) position_ = after(line_end());
      position_ = quote_.from(position_);
      if (position_ == text_.size()) return false;
      if (!text_.substr(++position_).starts_with('"')) break;
    }
    // A quote in the middle of a later line was not meant to close this cell, and taking it so
    // would swallow the rows between. `line_end()` is at most the size, which bounds the index.
    while (position_ < line_end() && is_padding(text_[position_])) ++position_;
    if (position_ == line_end() || is_delimiter(text_[position_])) return true;
    return lines_ == lines_before && !dialect_.strict;
  }

  std::string_view text_;
  bool last_;
  Dialect dialect_;
  Finder lf_{text_, '\n'}, cr_{text_, '\r'}, quote_{text_, '"'};
  size_t position_ = 0;
  int64_t lines_ = 0;
};

}  // namespace

Scan scan_lines(std::string_view text, bool last, int64_t line, const Dialect& dialect) {
  return Scanner(text, last, dialect).scan(line);
}

}  // namespace feedline::files
