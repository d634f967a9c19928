#include "records/serialise.h"

#include <algorithm>
#include <cstring>

#include "records/wire.h"

namespace feedline::records {
namespace {

using wire::Bytes;

// A message is laid out once, by the functions below, for a sink that measures or one that writes.
struct Measure {
  size_t size = 0;

  void put(Bytes bytes) { size += bytes.size(); }
  void put(uint8_t) { ++size; }
  void repeat(size_t measured, const auto&) { size += measured; }
};

struct Write {
  uint8_t* at;

  void put(Bytes bytes) { at = std::copy(bytes.begin(), bytes.end(), at); }
  void put(uint8_t byte) { *at++ = byte; }
  void repeat(size_t, const auto& content) { content(*this); }
};

void varint(auto& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.put(static_cast<uint8_t>(value | 0x80));
  out.put(static_cast<uint8_t>(value));
}

// A field that has its length before it. Protobuf leaves an empty packed list out.
void nested(auto& out, uint32_t number, const auto& content, bool even_empty = true) {
  Measure measure;
  content(measure);
  if (!measure.size && !even_empty) return;
  varint(out, number << 3 | wire::kDelimited);
  varint(out, measure.size);
  out.repeat(measure.size, content);
}

void string(auto& out, Bytes bytes) {
  nested(out, 1, [&](auto& inner) { inner.put(bytes); });
}

void integers(auto& out, Bytes array) {
  for (uint64_t value; array.size() >= sizeof value; array = array.subspan(sizeof value)) {
    std::memcpy(&value, array.data(), sizeof value);
    varint(out, value);
  }
}

void list(auto& out, const NewFeature& feature) {
  const auto packed = [&](auto& inner) {
    for (const Bytes array : feature.values) {
      feature.kind == kFloat ? inner.put(array) : integers(inner, array);
    }
  };
  if (feature.kind != kBytes) return nested(out, 1, packed, false);
  for (const Bytes value : feature.values) string(out, value);
}

void entry(auto& out, const NewFeature& feature) {
  string(out, feature.name);
  nested(out, 2, [&](auto& value) {
    if (feature.kind == kNone) return;
    nested(value, feature.kind, [&](auto& inner) { list(inner, feature); });
  });
}

void example(auto& out, std::span<const NewFeature> features) {
  const auto entries = [&](auto& map) {
    for (const NewFeature& feature : features) {
      nested(map, 1, [&](auto& inner) { entry(inner, feature); });
    }
  };
  nested(out, 1, entries, false);
}

}  // namespace

size_t example_size(std::span<const NewFeature> features) {
  Measure measure;
  example(measure, features);
  return measure.size;
}

void write_example(std::span<const NewFeature> features, std::span<uint8_t> out) {
  Write write{out.data()};
  example(write, features);
}

}  // namespace feedline::records
