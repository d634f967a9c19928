#include "records/tar.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

namespace feedline::tar {
namespace {

using std::string_view;

struct Field {
  size_t at, size;
};
constexpr Field kName{0, 100}, kSize{124, 12}, kChecksum{148, 8}, kTarget{157, 100};
constexpr Field kMagic{257, 6}, kPrefix{345, 155};
constexpr size_t kType = 156;
// In GNU's old sparse files, these bytes say that another block of the map follows.
constexpr size_t kMapFollows = 482, kMapGoesOn = 504;
// Larger than any file, and small enough that an offset plus a size cannot overflow.
constexpr int64_t kLargest = int64_t{1} << 60;

string_view view(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
string_view before_nul(string_view text) { return text.substr(0, text.find('\0')); }
string_view text(string_view header, Field f) { return before_nul(header.substr(f.at, f.size)); }
bool is_zero(string_view bytes) { return bytes.find_first_not_of('\0') == bytes.npos; }
int64_t padded(int64_t size) { return (size + kBlock - 1) / kBlock * kBlock; }

std::optional<int64_t> parse(string_view digits, int base) {
  int64_t value = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, value, base);
  if (error != std::errc() || end != last || value < 0 || value > kLargest) return {};
  return value;
}

// Octal between blanks, or GNU's base 256.
std::optional<int64_t> number(string_view header, Field field) {
  if (header[field.at] == '\x80') {
    int64_t value = 0;
    for (const char byte : header.substr(field.at + 1, field.size - 1)) {
      if (value >= kLargest >> 8) return {};
      value = value << 8 | static_cast<uint8_t>(byte);
    }
    return value;
  }
  string_view digits = text(header, field);
  while (digits.starts_with(' ')) digits.remove_prefix(1);
  while (digits.ends_with(' ')) digits.remove_suffix(1);
  return digits.empty() ? 0 : parse(digits, 8);
}

// The field itself counts as blanks. Some old writers summed signed bytes.
bool has_checksum(string_view header) {
  int sum = 0, high = 0;
  for (const uint8_t byte : header) sum += byte, high += byte >> 7;
  for (const uint8_t byte : header.substr(kChecksum.at, kChecksum.size)) sum += ' ' - byte;
  const auto stored = number(header, kChecksum);
  return stored == sum || stored == sum - 256 * high;
}

// What the headers before a member's own say about it.
struct Extended {
  std::string name, target, sparse_name;
  std::optional<int64_t> size;
  bool sparse = false;

  // Each record is "LENGTH KEY=VALUE\n", where LENGTH counts all of it.
  bool add_pax(string_view records) {
    while (!is_zero(records)) {
      const size_t blank = records.find(' ');
      const size_t length = parse(records.substr(0, blank), 10).value_or(0);
      if (blank >= length || length > records.size() || records[length - 1] != '\n') return false;
      const string_view record = records.substr(blank + 1, length - blank - 2);
      const size_t equals = record.find('=');
      if (equals == record.npos) return false;
      const string_view key = record.substr(0, equals), value = record.substr(equals + 1);
      if (key == "path") name = before_nul(value);
      if (key == "linkpath") target = before_nul(value);
      if (key == "GNU.sparse.name") sparse_name = before_nul(value);
      if (key == "size" && !(size = parse(value, 10))) return false;
      sparse |= key.starts_with("GNU.sparse.");
      records.remove_prefix(length);
    }
    return true;
  }
};

std::string name_of(string_view header, const Extended& extended) {
  if (!extended.sparse_name.empty()) return extended.sparse_name;
  if (!extended.name.empty()) return extended.name;
  // GNU's magic ends in a blank, and it keeps other things where ustar has the prefix.
  std::string name(text(header, kMagic) == "ustar" ? text(header, kPrefix) : "");
  return name.append(name.empty() ? "" : "/").append(text(header, kName));
}

// Reads the entry at `listing.next`, and moves past it unless it has to stop.
Stop add_entry(const Read& read, Listing& listing) {
  Extended extended;
  for (int64_t at = listing.next;;) {
    const string_view header = view(read(at, kBlock));
    if (std::ssize(header) < kBlock) return kStarved;
    if (at == listing.next && is_zero(header)) {
      const string_view following = view(read(at + kBlock, kBlock));
      if (std::ssize(following) < kBlock && is_zero(following)) return kEnded;
      listing.next += kBlock;
      return kPaused;
    }
    const char type = header[kType];
    const bool describes_next = string_view("xXLK").find(type) != string_view::npos;
    auto size = extended.size && !describes_next ? extended.size : number(header, kSize);
    if (!size || !has_checksum(header)) return kDamaged;
    at += kBlock;

    if (describes_next) {
      if (at + *size - listing.next > kMostHeaderBytes) return kDamaged;
      const string_view content = view(read(at, *size));
      if (std::ssize(content) < *size) return kStarved;
      if (type == 'L' || type == 'K') {
        (type == 'L' ? extended.name : extended.target) = before_nul(content);
      } else if (!extended.add_pax(content)) {
        return kDamaged;
      }
      at += padded(*size);
      continue;
    }

    const std::string name = name_of(header, extended);
    if (extended.target.empty()) extended.target = text(header, kTarget);
    for (bool more = type == 'S' && header[kMapFollows]; more; at += kBlock) {
      if (at - listing.next > kMostHeaderBytes) return kDamaged;
      const Bytes map = read(at, kBlock);
      if (std::ssize(map) < kBlock) return kStarved;
      more = map[kMapGoesOn];
    }
    if (type >= '1' && type <= '6') size = 0;
    listing.next = at + padded(*size);
    // Devices, pipes, global attributes and a volume's label are no members.
    if (string_view("346gV").find(type) != string_view::npos) return kPaused;

    Kind kind = extended.sparse || type == 'S' || type == 'M' ? kSparse : kFile;
    if (type == '5' || type == 'D' || name.ends_with('/')) kind = kFolder;
    if (type == '1' || type == '2') {
      kind = type == '1' ? kHardLink : kSymbolicLink;
      listing.targets.append(extended.target).push_back('\0');
    }
    listing.table.insert(listing.table.end(), {at, *size, kind});
    listing.names.append(name).append(kind == kFolder ? "/" : "").push_back('\0');
    return kPaused;
  }
}

}  // namespace

Listing list(const Read& read, int64_t start, size_t most) {
  Listing listing;
  listing.next = start;
  for (size_t i = 0; i < most && listing.stop == kPaused; ++i) {
    listing.stop = listing.next > kLargest ? kStarved : add_entry(read, listing);
  }
  return listing;
}

}  // namespace feedline::tar
