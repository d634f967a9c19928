// The protocol buffer wire format, as far as Example needs it.
#pragma once

#include <cstdint>
#include <span>

namespace feedline::records::wire {

using Bytes = std::span<const uint8_t>;

// Groups, the other two types, are obsolete and count as malformed.
enum Type { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint32_t number;
  Type type;
  Bytes bytes;  // The value as it is stored, without its tag or length.
};

// Takes a varint, which is at most ten bytes, off the front of `bytes`.
inline bool take_varint(Bytes& bytes, uint64_t& value) {
  value = 0;
  for (size_t i = 0; i < bytes.size() && i < 10; ++i) {
    value |= uint64_t{bytes[i] & 0x7fu} << (7 * i);
    if (bytes[i] < 0x80) {
      bytes = bytes.subspan(i + 1);
      return true;
    }
  }
  return false;
}

// Calls `visit` on each field. False if the message is malformed or `visit` returns false.
template <typename Visit>
bool each_field(Bytes message, Visit visit) {
  while (!message.empty()) {
    uint64_t tag, size;
    if (!take_varint(message, tag) || tag < 8 || tag > UINT32_MAX) return false;
    switch (tag & 7) {
      case kVarint: {
        Bytes rest = message;
        if (!take_varint(rest, size)) return false;
        size = message.size() - rest.size();
        break;
      }
      case kDelimited:
        if (!take_varint(message, size)) return false;
        break;
      case kFixed64:
        size = 8;
        break;
      case kFixed32:
        size = 4;
        break;
      default:
        return false;
    }
    if (size > message.size()) return false;
    if (!visit(Field{static_cast<uint32_t>(tag >> 3), Type(tag & 7), message.first(size)})) {
      return false;
    }
    message = message.subspan(size);
  }
  return true;
}

// Calls `visit` on the content of each nested message or string that has this field number.
template <typename Visit>
bool each_nested(Bytes message, uint32_t number, Visit visit) {
  return each_field(message, [&](Field field) {
    return field.number != number || field.type != kDelimited || visit(field.bytes);
  });
}

}  // namespace feedline::records::wire
