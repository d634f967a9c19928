#include "pixels/edits/editor.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "pixels/edits/moves.h"

namespace feedline::pixels {
namespace {

constexpr double kMostFactor = 1e6;  // Blends then stay within 32 bits.
constexpr double kMostRadius = 128;
constexpr int kShortOne = 1 << 15;

// One axis of a Gaussian blur, whose edges are reflected.
struct Gaussian {
  Gaussian(double sigma, double most_radius, int length) {
    const auto bell = [&](int distance) { return std::exp(-0.5 * std::pow(distance / sigma, 2)); };
    int radius = int(limited(most_radius, 0, kMostRadius));
    double total = 1;
    for (int k = 1; k <= radius; ++k) total += 2 * bell(k);
    for (int k = 1; k <= radius; ++k) {
      const auto weight = int16_t(std::lround(bell(k) / total * kShortOne));
      if (weight) weights.push_back(weight);
    }
    radius = weights.size();
    for (int i = -radius; i < length + radius; ++i) places.push_back(folded(i, length, kReflect));
  }

  BlurAxis axis() const { return {int(weights.size()), weights.data(), places.data()}; }

  std::vector<int16_t> weights;
  std::vector<int32_t> places;
};

}  // namespace

const Image& Editor::begin(Type type, int height, int width, int channels) {
  area_ = size_t(height) * width, colours_ = channels >= 3 ? 3 : 1;
  const ptrdiff_t size = size_of(type), stride = round_up(area_ * size, kSlack) + kSlack;
  uint8_t* data = pixels_.room(stride * channels);
  return image_ = {data, type, height, width, channels, size * width, size, stride};
}

const Image& Editor::compact() {
  const ptrdiff_t bytes = area_ * size_of(image_.type);
  for (int c = 1; c < image_.channels; ++c) {
    std::memmove(image_.data + c * bytes, image_.at(0, 0, c), bytes);
  }
  image_.channel_stride = bytes;
  return image_;
}

const Image& Editor::run(std::span<const Edit> edits, const uint8_t* fill) {
  for (const Edit& edit : edits) {
    if (edit.kind() == Edit::kWarp) {
      flush();
      warp(edit, fill);
    } else if (edit.kind() == Edit::kExtend) {
      extend(image_, edit);  // These two only copy, so the tables can wait.
    } else if (edit.kind() == Edit::kFlip) {
      flip(edit.numbers[0], edit.numbers[1]);
    } else if (image_.type == kUint8) {
      edit_colours(edit);
    }
  }
  flush();
  return image_;
}

void Editor::edit_colours(const Edit& edit) {
  const double amount = limited(edit.numbers[0], -kMostFactor, kMostFactor);
  switch (edit.kind()) {
    case Edit::kBrightness:
      return look_up(blend_table(0, amount));
    case Edit::kContrast:
      return look_up(blend_table(mean_grey(), amount));
    case Edit::kSolarize:
      return look_up(solarize_table(amount));
    case Edit::kSolarizeAdd:
      return look_up(solarize_add_table(amount));
    case Edit::kPosterize:
      return look_up(posterize_table(amount));
    case Edit::kEqualize:
    case Edit::kAutoContrast:
      flush();
      for (int c = 0; c < colours_; ++c) {
        tables_[c] = (edit.kind() == Edit::kEqualize ? equalize_table : stretch_table)(plane(c));
      }
      pending_ = true;
      return;
    case Edit::kSaturation:
      if (colours_ == 1) return;
      flush();
      return kernels_.edits.saturate(image_.data, image_.channel_stride, area_, amount);
    case Edit::kHue:
      if (colours_ == 1) return;
      flush();
      return kernels_.edits.shift_hue(image_.data, image_.channel_stride, area_,
                                      std::lround(limited(amount, -0.5, 0.5) * kShortOne));
    case Edit::kSharpness:
      return sharpen(amount);
    case Edit::kBlur:
      return blur(std::max(amount, 1e-3), edit.numbers[1], edit.numbers[2]);
    default:
      return;
  }
}

void Editor::look_up(const Table& table) {
  for (Table& composed : tables_) {
    for (int i = 0; i < 256; ++i) composed[i] = table[pending_ ? composed[i] : i];
  }
  pending_ = true;
}

void Editor::flush() {
  for (int c = 0; pending_ && c < colours_; ++c) {
    kernels_.edits.look_up(plane(c).data(), area_, tables_[c].data());
  }
  pending_ = false;
}

int Editor::mean_grey() {
  flush();
  // The kernel sums whole vectors. With a stride of 0, one plane is its own grey.
  for (int c = 0; c < colours_; ++c) std::memset(plane(c).data() + area_, 0, kSlack);
  const size_t stride = colours_ == 1 ? 0 : image_.channel_stride;
  return int(double(kernels_.edits.sum_grey(image_.data, stride, area_)) / area_ + 0.5);
}

void Editor::sharpen(float factor) {
  const size_t width = image_.width;
  if (image_.height < 3 || width < 3) return;
  flush();
  Scratch memory;
  uint8_t* copy = memory.room(area_ + kSlack);
  for (int c = 0; c < colours_; ++c) {
    uint8_t* pixels = plane(c).data();
    std::memcpy(copy, pixels, area_);
    kernels_.edits.sharpen(copy + width + 1, width, pixels + width + 1, area_ - 2 * width - 2,
                           factor);
    // As in Pillow, the outermost pixels stay.
    for (size_t i = width; i < area_; i += width) pixels[i - 1] = copy[i - 1], pixels[i] = copy[i];
    std::memcpy(pixels + area_ - width, copy + area_ - width, width);
  }
}

void Editor::blur(double sigma, double radius_down, double radius_across) {
  const Gaussian down(sigma, radius_down, image_.height),
      across(sigma, radius_across, image_.width);
  if (down.weights.empty() && across.weights.empty()) return;
  flush();
  Scratch memory;
  const size_t shorts = area_ + across.places.size() + 3 * kSlack;
  auto* scratch = reinterpret_cast<int16_t*>(memory.room(shorts * sizeof(int16_t)));
  for (int c = 0; c < colours_; ++c) {
    kernels_.edits.blur(plane(c).data(), image_.height, image_.width, down.axis(), across.axis(),
                        scratch);
  }
}

void Editor::flip(bool rows, bool columns) {
  const Image from = rows ? image_.flipped() : image_;
  Scratch memory;
  image_.data = memory.room(image_.channel_stride * image_.channels);
  kernels_.gather[image_.type](columns ? from.mirrored() : from, image_);
  pixels_.swap(memory);
}

void Editor::warp(const Edit& edit, const uint8_t* fill) {
  Scratch memory;
  const Image from = with_border(image_, kWarpBorder, memory);
  const auto method = Method(int(limited(edit.method, kNearest, kBicubic)));
  std::array<double, 6> matrix;
  std::ranges::transform(edit.numbers, matrix.begin(),
                         [](double number) { return limited(number, -kMostShift, kMostShift); });
  if (method == kNearest) return warp_nearest(from, matrix, fill, image_);
  kernels_.edits.warp[image_.type][method == kBicubic](from, matrix.data(), fill, image_);
}

}  // namespace feedline::pixels
