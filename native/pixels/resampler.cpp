#include "pixels/resampler.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>

namespace feedline::pixels {

namespace {

template <typename T>
float held(float value) {
  return std::min<float>(std::max(value, 0.0f), std::numeric_limits<T>::max());
}

}  // namespace

Rect Resampler::begin(const Kernels& kernels, const Axis& down, const Axis& across,
                      const Style& style, int shrink, Type type, int channels) {
  kernels_ = &kernels;
  down_.build(down, style, shrink);
  across_.build(across, style, shrink);
  clip_ = style.antialias;  // Pillow clips between its passes, and TensorFlow does not.
  fixed_ = type == kUint8 && !precise_;
  copy_across_ = across.length == across.scaled && across.mirrored == across.reversed;
  pushed_ = pulled_ = 0;

  const int height = down_.end - down_.begin;
  used_.assign(height, false);
  for (int y = 0, marked = 0; y < down_.outputs; ++y) {
    const int stop = down_.starts[y] + down_.counts[y];
    for (marked = std::max(marked, down_.starts[y]); marked < stop; ++marked) used_[marked] = true;
  }

  pitch_ = round_up(across.count, 16 * kernels.lanes);
  ring_mask_ = std::bit_ceil(unsigned(std::min(down_.most_taps + kStripRows, height))) - 1;
  const size_t values = pitch_ * channels, ring = values * (ring_mask_ + 1) + kSlack;
  const ptrdiff_t size = size_of(type);
  row_ = {room_for(result_, values * size + kSlack),
          type,
          1,
          across.count,
          channels,
          0,
          size,
          ptrdiff_t(pitch_) * size};
  if (fixed_) {
    room_for(fixed_ring_, ring), room_for(taps_, down_.stride);
    near_ = plan_near();
    if (!near_) plan_far();
  } else {
    room_for(float_ring_, ring), room_for(sums_, values);
  }
  return {down_.begin, across_.begin, height, across_.end - across_.begin};
}

bool Resampler::plan_near() {
  constexpr int kGroup = 4;  // Outputs in half a lane.
  const int lanes = kernels_->lanes, pairs = (across_.most_taps + 1) / 2;
  if (pairs > NearTaps::kMostPairs || !kernels_->filter_near) return false;
  const int groups = round_up(across_.outputs, 2 * kGroup * lanes) / kGroup;
  int32_t* offsets = room_for(offsets_, groups);
  uint8_t* shuffles = room_for(shuffles_, size_t(groups) * 16);
  int16_t* weights = room_for(weights_, size_t(groups) * pairs * 8);
  for (int group = 0; group < groups; ++group) {
    int outputs[kGroup];
    for (int i = 0; i < kGroup; ++i) outputs[i] = std::min(group * kGroup + i, across_.outputs - 1);
    const auto [low, high] = std::minmax(across_.starts[outputs[0]], across_.starts[outputs[3]]);
    if (high - low + (pairs > 1 && pairs <= NearTaps::kFewPairs ? 4 : 2) > 16) return false;
    uint32_t index[kGroup];  // Two neighbouring bytes, each extended with a zero.
    for (int i = 0; i < kGroup; ++i)
      index[i] = 0x80018000 + 0x10001 * (across_.starts[outputs[i]] - low);
    const int vector = group / (2 * lanes), lane = group / 2 % lanes, half = group % 2;
    const size_t first = size_t(vector) * 2 + half, place = first * lanes + lane;
    offsets[place] = low;  // The last load ends within 2 * kMostPairs + 16 <= kSlack of the row.
    std::memcpy(shuffles + place * 16, index, sizeof index);
    for (int p = 0; p < pairs; ++p) {
      const size_t slot = (first * pairs + p) * lanes + lane;
      for (int i = 0; i < kGroup; ++i) {
        std::memcpy(weights + slot * 8 + 2 * i,
                    &across_.fixed[size_t(outputs[i]) * across_.stride + 2 * p], 4);
      }
    }
  }
  return true;
}

void Resampler::plan_far() {
  far_taps_ = round_up(across_.most_taps, 8 * kernels_->lanes);
  offsets_.assign(round_up(across_.outputs, kFarGroup), 0);
  weights_.assign(offsets_.size() * far_taps_, 0);
  // Near the right edge the taps start early, so that they end within a vector of it.
  const int last = across_.end - across_.begin - across_.most_taps;
  for (size_t x = 0; x < size_t(across_.outputs); ++x) {
    offsets_[x] = std::min(across_.starts[x], last);
    std::copy_n(&across_.fixed[x * across_.stride], across_.counts[x],
                &weights_[x * far_taps_ + across_.starts[x] - offsets_[x]]);
  }
}

void Resampler::push(const Image& strip) {
  if (strip.type == kUint8) fixed_ ? push_fixed(strip) : push_floats<uint8_t>(strip);
  if (strip.type == kUint16) push_floats<uint16_t>(strip);
  if (strip.type == kFloat32) push_floats<float>(strip);
  pushed_ += strip.height;
}

void Resampler::push_fixed(const Image& strip) {
  const uint8_t* from[kStripRows * kMaxChannels];
  int16_t* to[kStripRows * kMaxChannels];
  int count = 0;
  for (int y = 0; y < strip.height; ++y) {
    for (int c = 0; used_[pushed_ + y] && c < strip.channels; ++c, ++count) {
      from[count] = strip.at(y, 0, c), to[count] = &fixed_ring_[ring_at(pushed_ + y, c)];
    }
  }
  const FilterRows rows{from,
                        to,
                        count,
                        across_.outputs,
                        int16_t(clip_ ? 0 : INT16_MIN),
                        int16_t(clip_ ? 255 << kMiddleBits : INT16_MAX)};
  if (near_) {
    kernels_->filter_near(
        rows, {(across_.most_taps + 1) / 2, offsets_.data(), shuffles_.data(), weights_.data()});
  } else {
    kernels_->filter_far(rows, {far_taps_, offsets_.data(), weights_.data()});
  }
}

template <typename T>
void Resampler::push_floats(const Image& strip) {
  for (int y = 0; y < strip.height; ++y) {
    for (int c = 0; used_[pushed_ + y] && c < strip.channels; ++c) {
      const T* from = reinterpret_cast<const T*>(strip.at(y, 0, c));
      float* to = &float_ring_[ring_at(pushed_ + y, c)];
      if (copy_across_) {
        std::copy_n(from, across_.outputs, to);
        continue;
      }
      // A mirrored row is summed backwards, to round exactly as a flipped copy would.
      const int step = across_.mirrored ? -1 : 1;
      for (size_t x = 0; x < size_t(across_.outputs); ++x) {
        const T* taps = from + across_.starts[x];
        const float* weights = &across_.weights[x * across_.stride];
        int left = across_.counts[x], t = across_.mirrored ? left - 1 : 0;
        float sum = taps[t] * weights[t];
        while (--left) t += step, sum += taps[t] * weights[t];
        to[x] = std::is_integral_v<T> && clip_ ? held<T>(sum) : sum;
      }
    }
  }
}

const Image* Resampler::pull() {
  if (pulled_ == down_.outputs) return nullptr;
  const int start = down_.starts[pulled_], taps = down_.counts[pulled_];
  if (start + taps > pushed_) return nullptr;
  const size_t first = size_t(pulled_++) * down_.stride;
  if (fixed_) {
    const int even = round_up(taps, 2);  // The extra row has no weight.
    for (int t = 0; t < even; ++t) taps_[t] = &fixed_ring_[ring_at(start + t)];
    kernels_->filter_down(taps_.data(), &down_.fixed[first], even, row_.data,
                          pitch_ * row_.channels);
    return &row_;
  }
  if (row_.type == kUint8) pull_floats<uint8_t>(start, taps, &down_.weights[first]);
  if (row_.type == kUint16) pull_floats<uint16_t>(start, taps, &down_.weights[first]);
  if (row_.type == kFloat32) pull_floats<float>(start, taps, &down_.weights[first]);
  return &row_;
}

template <typename T>
void Resampler::pull_floats(int start, int taps, const float* weights) {
  const size_t width = across_.outputs;
  float* sums = sums_.data();
  for (int c = 0; c < row_.channels; ++c) {
    for (int t = 0; t < taps; ++t) {
      const float *from = &float_ring_[ring_at(start + t, c)], weight = weights[t];
      for (size_t x = 0; x < width; ++x)
        sums[x] = t ? sums[x] + from[x] * weight : from[x] * weight;
    }
    T* to = reinterpret_cast<T*>(row_.at(0, 0, c));
    for (size_t x = 0; x < width; ++x) {
      to[x] = std::is_integral_v<T> ? held<T>(sums[x] + 0.5f) : sums[x];
    }
  }
}

}  // namespace feedline::pixels
