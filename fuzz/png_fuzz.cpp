// A PNG whose rows are not compressed, since inflating is a library's work. Windows of it are
// compared with the whole image on another instruction set, and that with the format's definition.
#include "codecs/png/decoder.h"
#include "jpeg_check.h"

namespace {

using namespace feedline;
using fuzz::expect;
using Buffer = std::vector<uint8_t>;

// A mutation would hardly ever get past the checksum of a chunk that matters.
void repair_checksums(Buffer& file) {
  for (size_t at = 8, length; at + 12 <= file.size(); at += 12 + length) {
    length = size_t(file[at]) << 24 | file[at + 1] << 16 | file[at + 2] << 8 | file[at + 3];
    if (length > 1024 || at + 12 + length > file.size()) continue;
    uint32_t crc = ~0u;
    for (size_t i = at + 4; i < at + 8 + length; ++i) {
      crc ^= file[i];
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
    }
    for (int i = 0; i < 4; ++i) file[at + 8 + length + i] = uint8_t(~crc >> (24 - 8 * i));
  }
}

Buffer unfiltered_plainly(const png::Header& header, const Buffer& rows) {
  const size_t length = header.row_bytes() - 1, step = header.samples;
  Buffer out(header.height * length);
  for (size_t at = 0; at < out.size(); ++at) {
    const size_t y = at / length, x = at % length;
    const int a = x >= step ? out[at - step] : 0, b = y ? out[at - length] : 0;
    const int c = y && x >= step ? out[at - length - step] : 0;
    const int to_a = std::abs(b - c), to_b = std::abs(a - c), to_c = std::abs(a + b - 2 * c);
    const int paeth = to_a <= to_b && to_a <= to_c ? a : to_b <= to_c ? b : c;
    const int guesses[] = {0, a, b, (a + b) / 2, paeth};
    out[at] = uint8_t(rows[at + y + 1] + guesses[rows[y * (length + 1)]]);
  }
  return out;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kMostPixels = 1 << 13, kWindows = 2;
  if (size == 0) return 0;
  fuzz::Choices choose({data, size});
  Buffer file(data, data + size);
  if (choose.below(8)) repair_checksums(file);
  const auto header = png::read_chunks(file);
  if (!header || int64_t(header->height) * header->width > kMostPixels) return 0;
  Buffer stream(header->stream_bytes), too_small(stream.size() / 2);
  expect(png::read_chunks(file, stream) == header && png::read_chunks(file, too_small) == header,
         "a second reading differs");

  // Mostly, the rows are made to fit the header.
  Buffer rows = stream;
  if (choose.below(8)) {
    rows.resize(header->inflated_bytes());
    for (size_t at = 0; at < rows.size(); ++at) rows[at] = stream[at % stream.size()];
    for (size_t at = 0; at < rows.size(); at += header->row_bytes()) rows[at] %= png::kPaeth + 1;
  }
  png::Options options{1 + choose.below(4), choose.below(4) == 0, choose.below(2) == 0, {}};
  if (choose.below(4) == 0) {
    options = {1, false, false, std::array<int16_t, 256>{}};
    const int offset = choose.below(2), missing = choose.below(512);
    for (int i = 0; i < 256; ++i) (*options.classes)[i] = i == missing ? -1 : (i + offset) % 256;
  }
  if (!can_decode(*header, options)) return 0;

  const auto decode = [&](const pixels::Rect& window) -> std::optional<Buffer> {
    const auto& kernels = simd::available()[choose.below(simd::available().size())]->png;
    const size_t stride = size_t(window.width) * options.channels;
    Buffer out(window.height * stride);
    if (!png::decode(kernels, *header, options, rows, window, out.data(), stride)) return {};
    return out;
  };
  const auto whole = decode({0, 0, header->height, header->width});
  if (whole && header->depth == 8 && !header->indexed && !options.classes &&
      options.channels == header->samples) {
    expect(*whole == unfiltered_plainly(*header, rows), "the filters are undone wrongly");
  }
  // Only colours that the library would give without an error may be declined by the window.
  const bool by_window = !options.classes && (header->indexed || options.doubts_alpha);
  for (int i = 0; i < kWindows; ++i) {
    const int top = choose.below(header->height), left = choose.below(header->width);
    const pixels::Rect window{top, left, 1 + choose.below(header->height - top),
                              1 + choose.below(header->width - left)};
    const auto part = decode(window);
    expect(by_window || !part == !whole, "declining depends on the window");
    const size_t length = size_t(window.width) * options.channels;
    for (int y = 0; y < window.height && part && whole; ++y) {
      const size_t at = (size_t(window.top + y) * header->width + window.left) * options.channels;
      expect(std::equal(&(*part)[y * length], &(*part)[y * length] + length, &(*whole)[at]),
             "a window differs from the whole image");
    }
  }
  return 0;
}
