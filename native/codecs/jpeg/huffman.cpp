#include "codecs/jpeg/huffman.h"

#include <algorithm>
#include <bit>

namespace feedline::jpeg {
namespace {

constexpr int kSpareSlot = (kSegmentBlocks + 1) * kBlock - 1;  // No one looks at its value.
constexpr int kTableSize = 1 << kLookupBits;

// For the last `length` bits of a code. A magnitude that starts with 0 is a negative number.
Step step_for(bool ac, unsigned code, int length, int symbol, bool positive) {
  constexpr int kLargestDc = 11, kLargestAc = 10, kSixteenZeros = 0xF0;
  const int size = symbol & 15, zeros = symbol >> 4;
  if (size > (ac ? kLargestAc : kLargestDc)) return {};
  const bool ends_block = ac && !size && symbol != kSixteenZeros;
  const int bias = (ac ? 0 : kDcMark) - (code << size) - (positive ? 0 : (1 << size) - 1);
  return {uint8_t(length + size),
          uint8_t(64 - length - size),
          uint8_t(ends_block ? kBlock - 1 : 0),
          0,
          int16_t(ends_block ? 0 : zeros + 1),
          uint16_t(bias)};
}

// Fills in a code's steps, if the bits that are looked up reach the first of its magnitude.
void spread(Step* table, bool ac, unsigned code, int length, int symbol, int shift) {
  const int spare = kLookupBits - length - 1;
  for (int positive = 0; positive < 2 && spare >= 0; ++positive) {
    Step step = step_for(ac, code, length, symbol, positive);
    step.advance += shift;
    if (step.bits > kStepBits) step.bits = 0;
    std::fill_n(table + ((2 * code + positive) << spare), 1 << spare, step);
  }
}

// One step for both. No field overflows, so they are added as whole words.
Step joined(const Step& lead, uint64_t taken, const Step& second) {
  const auto word = [](Step step) { return std::bit_cast<uint64_t>(step); };
  return std::bit_cast<Step>(word(second) + word(lead) - word({0, lead.bits, 0, 0, 0, 0}) -
                             (taken << second.bits) * word({0, 0, 0, 0, 0, 1}));
}

}  // namespace

bool Tables::matches(const Header& header) const {
  return std::ranges::equal(sources_, header.huffman, std::ranges::equal);
}

bool Tables::build(const Header& header) {
  for (int kind = 0; kind < kTableKinds; ++kind) {
    sources_[kind].assign(header.huffman[kind].begin(), header.huffman[kind].end());
  }
  for (int chroma = 0; chroma < (header.sampling == kGrey ? 1 : 2); ++chroma) {
    if (!fill(chroma, false) || !fill(chroma, true)) {
      sources_[kLumaDc].clear();  // Now nothing matches.
      return false;
    }
    fill_pairs(chroma);
  }
  return true;
}

bool Tables::fill(bool chroma, bool ac) {
  const std::vector<uint8_t>& source = sources_[2 * chroma + ac];
  Step *const first = table(chroma, ac ? kAcSingles : kDc), *const rest = table(chroma, kAcRest);
  constexpr int kOnes = (1 << kLeadingOnes) - 1, kOnesStart = kOnes << (kLookupBits - kLeadingOnes);
  unsigned code = 0;
  for (int length = 1, at = kLongestCode; length <= kLongestCode; ++length, code *= 2) {
    if (length == kLookupBits) {  // The short codes are done.
      std::fill(first + code, first + kTableSize, Step{});
      const int start = std::max<int>(code, kOnesStart);
      const Step ones{kLeadingOnes, 0, 0, 0, Lanes::kPlane, 0};
      if (ac) std::fill(first + start, first + kTableSize, ones);
      if (ac) std::fill(rest + ((start - kOnesStart) << kLeadingOnes), rest + kTableSize, Step{});
    }
    const unsigned stop = code + source[length - 1];
    if (stop >= 1u << length) return false;  // A code of all ones is reserved.
    for (; code < stop; ++code) {
      const int symbol = source[at++], remaining = length - kLeadingOnes;
      if (!ac && symbol > 15) return false;
      if (length < kLookupBits) {
        spread(first, ac, code, length, symbol, 0);
      } else if (ac && code >> remaining == kOnes) {
        spread(rest, ac, code - (kOnes << remaining), remaining, symbol, -Lanes::kPlane);
      }
    }
  }
  return true;
}

void Tables::fill_pairs(bool chroma) {
  const std::vector<uint8_t>& source = sources_[2 * chroma + 1];
  const Step* singles = table(chroma, kAcSingles);
  Step* pairs = table(chroma, kAcPairs);
  std::copy_n(singles, kTableSize, pairs);
  // Codes only grow longer. So of the values that `n` bits can have, the first `known[n]` hold a
  // whole code and the bit after it.
  int known[kLookupBits] = {};
  for (int n = 2; n < kLookupBits; ++n) known[n] = 2 * (known[n - 1] + source[n - 2]);
  for (int length = 1, code = 0, at = kLongestCode; length < kLookupBits; ++length, code *= 2) {
    for (const int stop = code + source[length - 1]; code < stop; ++code) {
      const int size = source[at++], bits = length + size, left = kLookupBits - bits;
      if (size == 0 || size > 7 || left <= 0) continue;
      for (int taken = code << size; taken < (code + 1) << size; ++taken) {
        const Step lead{uint8_t(bits), 0, 0, int8_t(taken + singles[taken << left].bias), 1, 0};
        for (int i = 0; i < known[left]; ++i) {
          const Step& second = singles[i << bits];
          if (!second.bits || bits + second.bits > kStepBits) continue;
          pairs[(taken << left) + i] = joined(lead, taken, second);
        }
      }
    }
  }
}

Step Tables::search(bool chroma, bool ac, uint64_t front) const {
  const std::vector<uint8_t>& source = sources_[2 * chroma + ac];
  unsigned first = 0, at = kLongestCode;
  for (int length = 1; length <= kLongestCode; ++length) {
    const unsigned code = front >> (64 - length), count = source[length - 1];
    if (code - first < count)
      return step_for(ac, code, length, source[at + code - first], front << length >> 63);
    first = 2 * (first + count), at += count;
  }
  return {};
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
          const Table which = k == 0 ? kDc : k + 1 < kBlock ? kAcPairs : kAcSingles;
          place->table = (!luma * kTablesEach + which) << kLookupBits;
          place[kPlane].table = (!luma * kTablesEach + kAcRest) << kLookupBits;
          const int row = kNaturalOrder[k] / 8, column = kNaturalOrder[k] % 8;
          (++place)->slot = block * kBlock + 8 * row + kStoredColumn[column];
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

bool Lanes::search(int lane) {
  if (places[position[lane]].table == kStopTable) return false;
  if (position[lane] >= kPlane) position[lane] -= kPlane, bit[lane] -= kLeadingOnes;
  const int table = places[position[lane]].table >> kLookupBits;
  const uint64_t bits = front(lane);
  const Step step = tables[lane]->search(table >= kTablesEach, table % kTablesEach != kDc, bits);
  if (!step.bits) return false;
  position[lane] = step.after(position[lane]);
  coefficient(lane, position[lane]) = step.value(bits);
  bit[lane] += step.bits;
  return true;
}

void Lanes::park(int lane) {
  static const uint8_t zeros[8] = {};
  // Shifts are taken modulo 64, so this step moves neither the bits nor the position.
  static const Tables& idle = *[] {
    auto* own = new Tables;
    own->steps[kStopTable] = {64, 0, 0, 0, 0, 0};
    return own;
  }();
  tables[lane] = &idle, data[lane] = zeros, bit[lane] = 0, position[lane] = kBlock - 1;
}

}  // namespace feedline::jpeg
