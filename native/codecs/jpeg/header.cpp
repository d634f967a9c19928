#include "codecs/jpeg/header.h"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "codecs/jpeg/orientation.h"

namespace feedline::jpeg {
namespace {

using namespace std::string_view_literals;

enum Marker {
  kBaselineFrame = 0xC0,
  kExtendedFrame = 0xC1,
  kHuffmanTables = 0xC4,
  kStartOfScan = 0xDA,
  kQuantizers = 0xDB,
  kRestartInterval = 0xDD,
  kApp0 = 0xE0,
  kApp1 = 0xE1,
  kApp14 = 0xEE,
  kApp15 = 0xEF,
  kComment = 0xFE,
};

constexpr int kSlots = 4;            // For tables of each kind.
constexpr int kLongestSide = 65500;  // libjpeg's limit.
constexpr std::string_view kExif = "Exif\0\0"sv;

int big16(Bytes bytes, size_t at) { return bytes[at] << 8 | bytes[at + 1]; }

std::string_view text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Each method takes the body of one segment, and returns false to decline the file.
class Parser {
 public:
  explicit Parser(Header& header) : header_(header) {}

  bool segment(int marker, Bytes body) {
    if (marker == kBaselineFrame || marker == kExtendedFrame) return frame(body);
    if (marker == kHuffmanTables) return huffman_tables(body);
    if (marker == kQuantizers) return quantizers(body);
    if (marker == kStartOfScan) return scan(body);
    if (marker == kRestartInterval && body.size() == 2) {
      header_.restart_interval = big16(body, 0);
      return true;
    }
    return marker >= kApp0 && marker <= kApp15 ? metadata(marker, body) : marker == kComment;
  }

 private:
  bool metadata(int marker, Bytes body) {
    const std::string_view name = text(body);
    if (marker == kApp0 && name.starts_with("JFIF")) {
      jfif_ = true;
      return body.size() >= 14 && body[4] == 0;
    }
    if (marker == kApp14 && name.starts_with("Adobe")) {
      if (body.size() < 12) return false;
      adobe_transform_ = body[11];
    }
    if (marker == kApp1 && name.starts_with(kExif) && exif_.empty()) {
      // Some writers put the name twice.
      for (exif_ = body; text(exif_).starts_with(kExif);) exif_ = exif_.subspan(kExif.size());
    }
    if (marker == kApp1 && name.starts_with("http://ns.adobe.com/xap/1.0/\0"sv)) xmp_ = name;
    return true;
  }

  bool frame(Bytes body) {
    if (!components_.empty() || (body.size() != 9 && body.size() != 15)) return false;
    components_ = body.subspan(6);  // An identifier, the sampling and a quantizer for each.
    header_.height = big16(body, 1), header_.width = big16(body, 3);
    const auto [shorter, longer] = std::minmax(header_.height, header_.width);
    if (body[0] != 8 || body[5] * 3u != components_.size() || !shorter || longer > kLongestSide) {
      return false;
    }
    const int luma = components_[1];
    if (luma != 0x11 && luma != 0x21 && luma != 0x22) return false;
    header_.sampling = body[5] == 1 ? kGrey : luma == 0x11 ? k444 : luma == 0x21 ? k422 : k420;
    if (header_.sampling == kGrey) return true;
    // libjpeg does not smooth chroma that is one or two samples wide.
    return components_[4] == 0x11 && components_[7] == 0x11 && (luma == 0x11 || header_.width > 4);
  }

  bool huffman_tables(Bytes body) {
    while (body.size() > kLongestCode) {
      const int kind = body[0] >> 4, slot = body[0] & 15;
      const size_t symbols = std::accumulate(&body[1], &body[kLongestCode] + 1, 0);
      const size_t size = kLongestCode + symbols;
      if (kind > 1 || slot >= kSlots || symbols > 256 || size >= body.size()) return false;
      huffman_[kind][slot] = body.subspan(1, size);
      body = body.subspan(1 + size);
    }
    return body.empty();
  }

  bool quantizers(Bytes body) {
    while (!body.empty()) {
      const size_t wide = body[0] >> 4, slot = body[0] & 15, size = wide ? 128 : 64;
      if (wide > 1 || slot >= kSlots || size >= body.size()) return false;
      quantizers_[slot] = body.subspan(1, size);
      body = body.subspan(1 + size);
    }
    return true;
  }

  bool scan(Bytes body) {
    const size_t count = components_.size() / 3;
    if (!count || body.size() != 4 + 2 * count || body[0] != count) return false;
    if (text(body.last(3)) != "\0\x3F\0"sv) return false;  // All coefficients, in full.
    for (size_t c = 0; c < count; ++c) {
      const int dc = body[2 + 2 * c] >> 4, ac = body[2 + 2 * c] & 15, slot = components_[3 * c + 2];
      if (body[1 + 2 * c] != components_[3 * c] || std::max({dc, ac, slot}) >= kSlots) return false;
      if (quantizers_[slot].empty() || huffman_[0][dc].empty() || huffman_[1][ac].empty())
        return false;
      header_.quantizers[c] = quantizers_[slot];
      header_.huffman[c ? kChromaDc : kLumaDc] = huffman_[0][dc];
      header_.huffman[c ? kChromaAc : kLumaAc] = huffman_[1][ac];
    }
    header_.orientation = read_orientation(exif_, xmp_);
    if (count == 1) return true;
    const int first = body[1], second = body[3], third = body[5];
    const bool named_rgb = first == 'R' && second == 'G' && third == 'B';
    const bool ycbcr = jfif_ || (adobe_transform_ ? *adobe_transform_ == 1 : !named_rgb);
    const bool one_chroma_code = body[4] == body[6];
    return ycbcr && one_chroma_code && first != second && second != third && third != first;
  }

  Header& header_;
  Bytes components_, quantizers_[kSlots], huffman_[2][kSlots], exif_;
  std::string_view xmp_;
  bool jfif_ = false;
  std::optional<int> adobe_transform_;
};

}  // namespace

std::optional<Header> read_header(Bytes file) {
  if (!text(file).starts_with("\xFF\xD8")) return {};
  Header header{};
  Parser parser(header);
  for (Bytes rest = file.subspan(2); rest.size() >= 4 && rest[0] == 0xFF;) {
    const int marker = rest[1];
    const size_t end = 2 + big16(rest, 2);
    if (end < 4 || end > rest.size() || !parser.segment(marker, rest.subspan(4, end - 4))) break;
    rest = rest.subspan(end);
    header.length = file.size() - rest.size();
    if (marker == kStartOfScan) return header;
  }
  return {};
}

}  // namespace feedline::jpeg
