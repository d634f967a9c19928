#include "jpeg/huffman.h"

#include <algorithm>

namespace feedline::jpeg {
namespace {

constexpr int kStopTable = kTableKinds << kLookupBits;
constexpr int kSpareSlot = kSegmentBlocks * kBlock;

bool is_dc(int kind) { return kind == kLumaDc || kind == kChromaDc; }

// A magnitude that starts with 0 stands for a negative number.
Step step_for(int kind, unsigned code, int length, int symbol, bool positive) {
  constexpr int kLargestDc = 11, kLargestAc = 10, kSixteenZeros = 0xF0;
  const int size = symbol & 15;
  if (size > (is_dc(kind) ? kLargestDc : kLargestAc)) return {};
  const bool ends_block = !is_dc(kind) && !size && symbol != kSixteenZeros;
  const int bias = (is_dc(kind) ? kDcMark : 0) - (code << size) - (positive ? 0 : (1 << size) - 1);
  return {uint8_t(length + size), int8_t(ends_block ? -1 : symbol >> 4), uint16_t(bias)};
}

}  // namespace

bool Tables::matches(const Header& header) const {
  return std::ranges::equal(codes_, header.huffman, std::ranges::equal, &Code::source);
}

bool Tables::build(const Header& header) {
  for (int kind = 0; kind < kTableKinds; ++kind) {
    const Bytes source = header.huffman[kind];
    codes_[kind].source.assign(source.begin(), source.end());
    if (!source.empty() && !build(kind)) {
      codes_[kLumaDc].source.clear();  // Now nothing matches.
      return false;
    }
  }
  return true;
}

bool Tables::build(int kind) {
  Code& own = codes_[kind];
  Step *next = steps + (kind << kLookupBits), *const end = next + (1 << kLookupBits);
  unsigned code = 0;
  for (int length = 1, at = kLongestCode; length <= kLongestCode; ++length, code *= 2) {
    const unsigned stop = code + own.source[length - 1];
    if (stop >= 1u << length) return false;  // A code of all ones is reserved.
    own.limits[length - 1] = stop << (kLongestCode - length);
    own.offsets[length - 1] = at - code;
    for (; code < stop; ++code) {
      const int symbol = own.source[at++];
      if (is_dc(kind) && symbol > 15) return false;
      // The bits that are looked up have to reach the first of the magnitude.
      if (length >= kLookupBits) continue;
      for (const bool positive : {false, true}) {
        const Step step = step_for(kind, code, length, symbol, positive);
        next = std::fill_n(next, 1 << (kLookupBits - length - 1),
                           step.bits > kStepBits ? Step{} : step);
      }
    }
  }
  std::fill(next, end, Step{});
  return true;
}

Step Tables::long_step(int kind, uint64_t front) const {
  const Code& own = codes_[kind];
  int length = 1;
  for (const uint32_t limit : own.limits) length += uint32_t(front >> (64 - kLongestCode)) >= limit;
  if (length > kLongestCode) return {};
  const int code = front >> (64 - length);
  return step_for(kind, code, length, own.source[code + own.offsets[length - 1]],
                  front << length >> 63);
}

Lanes::Lanes() {
  std::ranges::fill(places, Place{kStopTable, kSpareSlot});
  for (int sampling = 0; sampling < kSamplings; ++sampling) {
    const Mcu mcu = kMcus[sampling];
    Place* place =
        places + last_position(Sampling(sampling)) - segment_mcus(mcu) * mcu.blocks() * kBlock;
    for (int left = segment_mcus(mcu); left > 0; --left) {
      for (int i = 0; i < mcu.blocks(); ++i) {
        const bool luma = i < mcu.luma_blocks();
        const int block = luma ? first_block(mcu, i / mcu.across, left) + i % mcu.across
                               : first_block(mcu, mcu.down + i - mcu.luma_blocks(), left);
        for (int k = 0; k < kBlock; ++k) {
          place->table = ((luma ? kLumaDc : kChromaDc) + (k > 0)) << kLookupBits;
          (++place)->slot = block * kBlock + kNaturalOrder[k];
        }
      }
    }
  }
}

void Lanes::start(int lane, const Tables& own, const uint8_t* bytes, uint32_t first_bit,
                  Sampling sampling, int mcus) {
  tables[lane] = &own, data[lane] = bytes, bit[lane] = first_bit;
  position[lane] = last_position(sampling) - mcus * kMcus[sampling].blocks() * kBlock;
}

void Lanes::park(int lane) {
  static const uint8_t zeros[8] = {};
  // Shifts are taken modulo 64, so this step moves neither the bits nor the position.
  static const Tables& idle = *[] {
    auto* own = new Tables;
    own->steps[kStopTable] = {64, -1, 0};
    return own;
  }();
  tables[lane] = &idle, data[lane] = zeros, bit[lane] = 0, position[lane] = kBlock - 1;
}

}  // namespace feedline::jpeg
