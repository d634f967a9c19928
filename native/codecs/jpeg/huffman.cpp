#include "codecs/jpeg/huffman.h"

#include <algorithm>
#include <bit>

namespace feedline::jpeg {
namespace {

constexpr int kSpareSlot = (kSegmentBlocks + 1) * kBlock - 1;  // No one looks at its value.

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

// Whether each code fits its length, and each DC symbol is a size.
bool is_well_formed(Bytes source, bool ac) {
  for (unsigned length = 1, codes = 0; length <= kLongestCode; ++length) {
    codes = 2 * codes + source[length - 1];
    if (codes >= 1u << length) return false;  // A code of all ones is reserved.
  }
  return ac ||
         std::ranges::all_of(source.subspan(kLongestCode), [](int size) { return size < 16; });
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
  const int kinds = header.sampling == kGrey ? kChromaDc : kTableKinds;
  for (int kind = 0; kind < kinds; ++kind) {
    if (!is_well_formed(header.huffman[kind], kind % 2)) return false;
  }
  for (int kind = 0; kind < kTableKinds; ++kind) {
    sources_[kind].assign(header.huffman[kind].begin(), header.huffman[kind].end());
  }
  for (int chroma = 0; chroma < kinds / 2; ++chroma) {
    for (const Table which : {kDc, kAcPairs, kAcSingles, kAcRest}) fill(chroma, which);
    add_pairs(chroma);
  }
  return true;
}

// A code gets its steps if the bits that are looked up reach the first of its magnitude.
void Tables::fill(bool chroma, Table which) {
  constexpr unsigned kOnes = (1 << kLeadingOnes) - 1;
  const bool ac = which != kDc;
  const std::vector<uint8_t>& source = sources_[2 * chroma + ac];
  const int width = kLookupBits[which], taken = which == kAcRest ? kLeadingOnes : 0;
  Step *const first = table(chroma, which), *const end = first + (1 << width), *next = first;
  unsigned code = 0;
  for (int length = 1, at = kLongestCode; length < taken + width; ++length, code *= 2) {
    const int left = length - taken;
    for (const unsigned stop = code + source[length - 1]; code < stop; ++code, ++at) {
      if (taken && (left < 0 || code >> left != kOnes)) continue;
      for (const bool positive : {false, true}) {
        Step step = step_for(ac, code & ((1 << left) - 1), left, source[at], positive);
        if (step.bits > kStepBits) step.bits = 0;
        if (taken) step.advance -= Lanes::kPlane;
        next = std::fill_n(next, 1 << (width - left - 1), step);
      }
    }
  }
  Step* const ones = ac && !taken ? std::max(next, end - (1 << (width - kLeadingOnes))) : end;
  std::fill(next, ones, Step{});
  std::fill(ones, end, Step{kLeadingOnes, 0, 0, 0, Lanes::kPlane, 0});
}

void Tables::add_pairs(bool chroma) {
  constexpr int kWidth = kLookupBits[kAcPairs], kShortestLead = kWidth - kLookupBits[kAcSingles];
  const std::vector<uint8_t>& source = sources_[2 * chroma + 1];
  const Step* singles = table(chroma, kAcSingles);
  Step* pairs = table(chroma, kAcPairs);
  // Codes only grow longer. So of the values that `n` bits can have, the first `known[n]` hold a
  // whole code and the bit after it.
  int known[kWidth] = {};
  for (int n = 2; n < kWidth; ++n) known[n] = 2 * (known[n - 1] + source[n - 2]);
  for (int length = 1, code = 0, at = kLongestCode; length < kWidth; ++length, code *= 2) {
    for (const int stop = code + source[length - 1]; code < stop; ++code) {
      const int size = source[at++], bits = length + size, left = kWidth - bits;
      if (size == 0 || size > 7 || left <= 0) continue;
      for (int taken = code << size; taken < (code + 1) << size; ++taken) {
        Step* const range = pairs + (taken << left);
        const Step lead{uint8_t(bits), 0, 0, int8_t(taken + range->bias), 1, 0};
        for (int i = 0; i < known[left]; ++i) {
          const Step& second = singles[i << (bits - kShortestLead)];
          if (second.bits && bits + second.bits <= kStepBits)
            range[i] = joined(lead, taken, second);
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
  for (int kind = 0; kind < 2 * kSamplings; ++kind) {
    const Mcu mcu = kMcus[kind / 2];
    const bool wanted = kind % 2;
    Place* place = places + first_position(Sampling(kind / 2), wanted, segment_mcus(mcu));
    for (int left = segment_mcus(mcu); left > 0; --left) {
      for (int i = 0; i < mcu.blocks(); ++i) {
        const bool luma = i < mcu.luma_blocks();
        const int block = luma ? first_block(mcu, i / mcu.across, left) + i % mcu.across
                               : first_block(mcu, mcu.down + i - mcu.luma_blocks(), left);
        for (int k = 0; k < kBlock; ++k, ++place) {
          const Table which = k == 0 ? kDc : k + 1 < kBlock ? kAcPairs : kAcSingles;
          place->table = kTableStarts[!luma * kTablesEach + which];
          place[kPlane].table = kTableStarts[!luma * kTablesEach + kAcRest];
          const int row = kNaturalOrder[k] / 8, column = kNaturalOrder[k] % 8;
          if (wanted || k == 0) place[1].slot = block * kBlock + 8 * row + kStoredColumn[column];
        }
      }
    }
  }
}

void Lanes::start(int lane, const Tables& own, const uint8_t* bytes, uint32_t first_bit,
                  uint32_t from) {
  tables[lane] = &own, data[lane] = bytes, bit[lane] = first_bit, position[lane] = from;
}

bool Lanes::search(int lane) {
  if (places[position[lane]].table == kStopTable) return false;
  if (position[lane] >= kPlane) position[lane] -= kPlane, bit[lane] -= kLeadingOnes;
  const int table =
      std::ranges::find(kTableStarts, places[position[lane]].table) - kTableStarts.begin();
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
