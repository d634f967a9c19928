#include "codecs/png/header.h"

#include <algorithm>
#include <bit>
#include <string_view>

namespace feedline::png {
namespace {

using namespace std::string_view_literals;

constexpr auto kSignature = "\x89PNG\r\n\x1a\n"sv;
constexpr size_t kFrame = 12;  // A chunk's length, kind and checksum.
constexpr uint32_t kLongestSide = 0xFFFF;

constexpr auto kCrcTable = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    table[byte] = crc;
  }
  return table;
}();

uint32_t number(Bytes at) { return uint32_t(at[0]) << 24 | at[1] << 16 | at[2] << 8 | at[3]; }

std::string_view text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

struct Chunk {
  Bytes all;

  std::string_view kind() const { return text(all.subspan(4, 4)); }
  Bytes body() const { return all.subspan(8, all.size() - kFrame); }

  bool intact() const {
    uint32_t crc = ~0u;
    for (const uint8_t byte : all.subspan(4, all.size() - 8)) {
      crc = crc >> 8 ^ kCrcTable[uint8_t(crc) ^ byte];
    }
    return ~crc == number(all.last(4));
  }
};

// Takes the next chunk off `rest`, if all of it is there.
std::optional<Chunk> take(Bytes& rest) {
  if (rest.size() < kFrame || number(rest) > rest.size() - kFrame) return {};
  const Chunk chunk{rest.first(kFrame + number(rest))};
  rest = rest.subspan(chunk.all.size());
  return chunk;
}

// Whether it is metadata that can hold neither a frame nor an orientation: see formats/png.py.
bool can_skip(const Chunk& chunk) {
  const auto kind = chunk.kind(), body = text(chunk.body());
  const auto is_letter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
  if (!std::ranges::all_of(kind, is_letter) || kind[0] < 'a') return false;
  if (kind == "tEXt" || kind == "zTXt" || kind == "iTXt") {
    const auto keyword = body.substr(0, body.find('\0'));
    return keyword != "exif" && keyword != "Raw profile type exif" &&
           keyword != "XML:com.adobe.xmp";
  }
  return kind != "eXIf" && kind != "acTL" && kind != "fcTL" && kind != "fdAT";
}

bool read_palette(Bytes body, Header& header) {
  if (header.colours || body.empty() || body.size() % 3 || body.size() > header.palette.size()) {
    return false;
  }
  std::ranges::copy(body, header.palette.begin());
  header.colours = int(body.size() / 3);
  return true;
}

// An alpha for each colour of the palette, or one transparent colour in samples of 16 bits.
bool read_transparency(Bytes body, Header& header) {
  header.keyed = true;
  if (header.indexed) return body.size() <= size_t(header.colours);
  return header.samples % 2 && body.size() == 2 * size_t(header.samples);
}

}  // namespace

std::optional<Header> read_start(Bytes start) {
  constexpr int kPalette = 3, kSamples[] = {1, 0, 3, 1, 2, 0, 4};  // By the colour type.
  if (!text(start).starts_with(kSignature)) return {};
  start = start.subspan(kSignature.size());
  const auto chunk = take(start);
  if (!chunk || chunk->kind() != "IHDR" || chunk->body().size() != 13 || !chunk->intact()) {
    return {};
  }
  const Bytes body = chunk->body();
  const uint32_t width = number(body), height = number(body.subspan(4));
  const uint8_t depth = body[8], type = body[9];
  const int samples = type < std::size(kSamples) ? kSamples[type] : 0;
  const bool usual_methods = !body[10] && !body[11] && !body[12];
  const bool usual_depth = depth == 8 || (samples == 1 && depth < 8 && std::has_single_bit(depth));
  if (!samples || !usual_methods || !usual_depth) return {};
  if (!height || !width || std::max(height, width) > kLongestSide) return {};
  return Header{int(height), int(width), depth, samples, type == kPalette};
}

std::optional<Header> read_chunks(Bytes file, std::span<uint8_t> stream) {
  auto header = read_start(file);
  if (!header) return {};
  Bytes rest = file.subspan(kSignature.size());
  take(rest);
  bool in_pixels = false;
  while (const auto chunk = take(rest)) {
    const auto kind = chunk->kind();
    const Bytes body = chunk->body();
    if (kind == "IEND") {
      return header->stream_bytes && (header->colours || !header->indexed) ? header : std::nullopt;
    } else if (kind == "IDAT") {
      in_pixels = true;
      const size_t at = header->stream_bytes;
      header->stream_bytes += body.size();
      if (header->stream_bytes <= stream.size()) std::ranges::copy(body, stream.begin() + at);
    } else if (kind == "PLTE" || kind == "tRNS") {
      const auto read = kind == "PLTE" ? read_palette : read_transparency;
      if (in_pixels || !chunk->intact() || !read(body, *header)) break;
    } else if (!can_skip(*chunk)) {
      break;
    }
  }
  return {};
}

}  // namespace feedline::png
