// Runs the kernels on fixed cases, and prints a digest of each output. compare.py drives this.
// Draws stand in statements or braces: processors differ in the order of a call's arguments.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "codecs/jpeg/decoder.h"
#include "codecs/png/decoder.h"
#include "pixels/painter.h"
#include "simd/dispatch.h"

using namespace feedline;
using pixels::Edit;

namespace {

std::mt19937 generator;

int below(int limit) { return generator() % limit; }

std::vector<uint8_t> noise(size_t count) {
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes) byte = below(256);
  return bytes;
}

void expect(bool condition, const std::string& name) {
  if (condition) return;
  std::fprintf(stderr, "%s was declined\n", name.c_str());
  std::exit(1);
}

// FNV-1a.
void print(const std::string& name, const std::vector<uint8_t>& bytes) {
  unsigned long long digest = 0xcbf29ce484222325;
  for (uint8_t byte : bytes) digest = (digest ^ byte) * 0x100000001b3;
  std::printf("%s: %016llx\n", name.c_str(), digest);
}

struct Canvas {
  Canvas(int height, int width, int channels, pixels::Type type, bool planar) {
    const ptrdiff_t size = size_of(type), step = planar ? size : size * channels;
    bytes.resize(size * height * width * channels);
    image = {bytes.data(), type,         height, width,
             channels,     step * width, step,   planar ? size * height * width : size};
  }

  // For the output of a view, in any type and layout.
  static Canvas of(const pixels::View& view, int channels) {
    const auto& [top, left, height, width] = view.out;
    return {view.transpose ? width : height, view.transpose ? height : width, channels,
            pixels::Type(below(4)), below(2) == 0};
  }

  std::vector<uint8_t> bytes;
  pixels::Image image;
};

pixels::Rect any_window(int height, int width) {
  const int top = below(height), left = below(width);
  return {top, left, 1 + below(height - top), 1 + below(width - left)};
}

pixels::View any_view(int height, int width) {
  const pixels::Rect window =
      below(4) ? any_window(height, width) : pixels::Rect{0, 0, height, width};
  const bool scaled = below(4);
  const int rows = scaled ? 1 + below(100) : window.height;
  const int columns = scaled ? 1 + below(100) : window.width;
  const pixels::Rect out{-below(3), -below(3), rows + below(4), columns + below(4)};
  return {window, below(2), rows, columns, out, below(2), below(2), pixels::Method(below(4))};
}

pixels::Style any_style() {
  pixels::Style style{below(4) > 0, {1, 2, 3, 4}, below(8) == 0, below(4) == 0};
  if (below(2)) style.scale = {0.017f, 0.018f, 0.5f, 1}, style.offset = {-2.1f, 2, 1.8f, 0};
  style.uncached = below(2);
  return style;
}

// Numbers that the ops could give.
Edit any_edit(Edit::Kind kind) {
  const double code = kind, share = below(1000) / 1000.0;
  switch (kind) {
    case Edit::kWarp:
      return {code, double(below(3)), {0.5 + share, 0.3 - share, -3.25, share - 0.4, 0.9, 5.5}};
    case Edit::kExtend:
      return {code, 0, {2, 3, 9, 11, double(below(3))}};
    case Edit::kFlip:
      return {code, 0, {double(below(2)), double(below(2))}};
    case Edit::kHue:
      return {code, 0, {share - 0.5}};
    case Edit::kBlur:
      return {code, 0, {0.1 + 2 * share, double(1 + below(6)), double(1 + below(6))}};
    case Edit::kSolarize:
    case Edit::kSolarizeAdd:
      return {code, 0, {double(below(256))}};
    case Edit::kPosterize:
      return {code, 0, {double(1 + below(8))}};
    default:
      return {code, 0, {2 * share}};
  }
}

// The first round of views finds the seek index empty, and later ones use it.
void decode_jpeg(const std::string& path) {
  constexpr int kRounds = 12, kViews = 4;
  std::ifstream stream(path, std::ios::binary);
  const std::vector<uint8_t> file(std::istreambuf_iterator<char>(stream), {});
  const auto header = jpeg::read_header(file);
  expect(header.has_value(), path);
  int height = header->height, width = header->width;
  if (header->orientation >= 5) std::swap(height, width);

  jpeg::SeekCache cache(1 << 20);
  for (int round = 0; round < kRounds; ++round) {
    const jpeg::Options options{below(2) ? 3 : 1 + below(4), true, below(4) == 0,
                                round % 4 == 3 ? nullptr : &cache, below(4) == 0};
    std::vector<Canvas> outputs;
    std::vector<jpeg::Task> tasks;
    outputs.reserve(kViews);
    for (int i = 0; i < kViews; ++i) {
      const pixels::View view = any_view(height, width);
      outputs.push_back(Canvas::of(view, options.channels));
      tasks.push_back({&*header, file, file.size(), 0, view, outputs.back().image, 0});
    }
    jpeg::decode(tasks, options, any_style());
    for (int i = 0; i < kViews; ++i) {
      const std::string name = path + ", view " + std::to_string(round * kViews + i);
      expect(tasks[i].done, name);
      print(name, outputs[i].bytes);
    }
  }
}

// Any bytes are a picture, so long as each row starts with one of the five filters.
void decode_png(int samples, int depth, bool indexed, int round) {
  png::Header header;
  header.height = 20 + below(30), header.width = 1 + below(150);
  header.samples = samples, header.depth = depth, header.indexed = indexed;
  header.colours = indexed ? 1 << depth : 0;
  for (uint8_t& value : header.palette) value = below(256);
  std::vector<uint8_t> rows = noise(header.inflated_bytes());
  for (int y = 0; y < header.height; ++y) rows[y * header.row_bytes()] = below(2) ? 4 : below(5);

  png::Options options;
  options.channels = 1 + round % 4;
  const pixels::Rect window = any_window(header.height, header.width);
  Canvas out(window.height, window.width, options.channels, pixels::kUint8, false);
  const std::string name = "PNG of " + std::to_string(samples) + " x " + std::to_string(depth) +
                           (indexed ? " bits with a palette, " : " bits, ") + std::to_string(round);
  expect(can_decode(header, options) && png::decode(simd::active().png, header, options, rows,
                                                    window, out.image.data, out.image.row_stride),
         name);
  print(name, out.bytes);
}

void paint(Edit::Kind kind, int round) {
  const auto type = kind <= Edit::kFlip ? pixels::Type(below(3)) : pixels::kUint8;
  const int channels = below(2) ? 3 : 1 + below(4);
  Canvas source{20 + below(100), 20 + below(100), channels, type, below(4) == 0};
  for (size_t at = 0; at < source.bytes.size(); ++at) {
    // A float's highest byte keeps it finite, and of a pixel's size.
    source.bytes[at] = type == pixels::kFloat32 && at % 4 == 3 ? 0x42 : 20 + below(200);
  }
  const pixels::View view = any_view(source.image.height, source.image.width);
  const Edit program[] = {any_edit(kind)};
  pixels::Style style = any_style();
  style.edits = program, style.program_length = kind != Edit::kNone;
  const Canvas out = Canvas::of(view, channels);
  const std::string name = "edit " + std::to_string(kind) + ", " + std::to_string(round);
  expect(fits(view, style, source.image.height, source.image.width, out.image), name);
  pixels::Painter(simd::active().pixels, style, type, channels)
      .paint(source.image, view, out.image);
  print(name, out.bytes);
}

}  // namespace

// The arguments are an instruction set, or "fastest", and then JPEG files.
int main(int count, char** arguments) {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  expect(words.at(0) == "fastest" || simd::select(words[0]), words[0]);
  for (size_t i = 1; i < words.size(); ++i) decode_jpeg(words[i]);
  for (int round = 0; round < 24; ++round) {
    for (int samples = 1; samples <= 4; ++samples) decode_png(samples, 8, false, round);
    for (int depth = 1; depth <= 8; depth *= 2) decode_png(1, depth, true, round);
  }
  for (int kind = Edit::kNone; kind <= Edit::kAutoContrast; ++kind) {
    const int rounds = kind <= Edit::kWarp ? 400 : 40;
    for (int round = 0; round < rounds; ++round) paint(Edit::Kind(kind), round);
  }
}
