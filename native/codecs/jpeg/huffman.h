// Huffman decoding in lanes. One symbol depends on the last, so a single stream leaves most of a
// core idle. Here several streams advance in turn, by steps that have no unpredictable branch:
// tables say how far to move, which table comes next, and where the coefficient goes.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "codecs/jpeg/header.h"

namespace feedline::jpeg {

// Three fill the core. More only crowd its registers and its cache.
constexpr int kStreams = 3;
constexpr int kBlock = 64;  // Coefficients.

// Each row of MCUs is cut into segments of this many pixels, and decoding can start at any of
// them. A lane decodes a batch of MCUs at a time: a segment, or part of one.
constexpr int kSegmentWidth = 64;
constexpr int kSegmentBlocks = 24;  // At most.
constexpr int segment_mcus(Mcu mcu) { return kSegmentWidth / (8 * mcu.across); }
constexpr int kLongestBatchBytes = (kSegmentBlocks + 1) * kBlock * sizeof(uint32_t);

// A step takes at most `kStepBits`: a load gives 57 bits or more.
constexpr int kStepsPerLoad = 3, kStepBits = 57 / kStepsPerLoad;

// Added to each DC difference. A block without it was run into by the damaged block before.
constexpr int kDcMark = 0x4000;

// Where each coefficient of the zigzag order lies in its block.
inline constexpr auto kNaturalOrder = [] {
  std::array<uint8_t, kBlock> order{};
  for (int diagonal = 0, k = 0; diagonal < 15; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 ? i : diagonal - i, column = diagonal - row;
      if (row < 8 && column < 8) order[k++] = 8 * row + column;
    }
  }
  return order;
}();

// Where each column is stored in its row. The inverse DCT takes them in these pairs: 0 and 4, 2 and
// 6, 7 and 1, 3 and 5.
inline constexpr int kStoredColumn[8] = {0, 5, 2, 6, 1, 7, 3, 4};

// What to do with the bits at the front of a stream: a symbol, perhaps after a lead. That is a
// short symbol for the very next coefficient, which lies wholly in the bits looked up.
struct alignas(8) Step {
  uint8_t bits;        // To take. 0 if the table cannot tell.
  uint8_t cut;         // 64 - bits.
  uint8_t block_mask;  // ORed into the new position: 63 ends the block.
  int8_t lead;         // Or 0.
  int16_t advance;     // From the position of the last coefficient decoded to the new one.
  uint16_t bias;       // The bits taken, plus this, are the coefficient there.

  size_t after(size_t position) const { return (position + advance) | block_mask; }
  uint32_t value(uint64_t front) const { return (front >> (cut & 63)) + bias; }
};

// Luma and chroma each have these tables. AC symbols come in pairs, except where the first would
// fill the block. A long code takes two steps: its leading ones, which move the position to a
// second plane of places, and then the rest.
enum Table { kDc, kAcPairs, kAcSingles, kAcRest, kTablesEach };
// The bits that each looks up. The tables of three images compete for the processor's first cache.
constexpr int kLookupBits[kTablesEach] = {8, 10, 8, 11};
constexpr int kLeadingOnes = kLongestCode + 1 - kLookupBits[kAcRest];

// Where a table starts. Its last six bits are also the shift that leaves the bits to look up.
// After the others comes a table of steps without bits, which stops a lane.
inline constexpr auto kTableStarts = [] {
  std::array<uint16_t, 2 * kTablesEach + 1> starts{};
  for (int i = 0, end = 0; i <= 2 * kTablesEach; ++i) {
    const int bits = i < 2 * kTablesEach ? kLookupBits[i % kTablesEach] : 1;
    starts[i] = end + (-(end + bits) & 63);
    end = starts[i] + (1 << bits);
  }
  return starts;
}();
constexpr int kStopTable = kTableStarts.back();

class Tables {
 public:
  // Returns false if a code is malformed.
  bool build(const Header&);
  bool matches(const Header&) const;

  // For the rare symbol that is not in `steps`. The step has no bits if there is no such code.
  Step search(bool chroma, bool ac, uint64_t front) const;

  Step steps[kStopTable + 2] = {};

 private:
  void fill(bool chroma, Table);
  void add_pairs(bool chroma);
  Step* table(bool chroma, Table which) {
    return steps + kTableStarts[chroma * kTablesEach + which];
  }

  std::vector<uint8_t> sources_[kTableKinds];
};

// What follows from the position of the last coefficient decoded.
struct Place {
  uint16_t table;  // Where the table for the next symbol starts in `steps`.
  uint16_t slot;   // Where that coefficient is stored.
};

struct Lanes {
  // A sampling's places: a spare block, a segment, and a spare block for damaged runs to end in.
  static constexpr int kPlaces = (kSegmentBlocks + 2) * kBlock;

  static constexpr int kPlane = 2 * kSamplings * kPlaces;

  // A batch always ends at the end of the segment, however many MCUs it has. One that is not
  // wanted has places of its own, which store only each block's DC.
  static constexpr uint32_t last_position(Sampling sampling, bool wanted) {
    return (2 * sampling + wanted + 1) * kPlaces - kBlock - 1;
  }

  static constexpr uint32_t first_position(Sampling sampling, bool wanted, int mcus) {
    return last_position(sampling, wanted) - mcus * kMcus[sampling].blocks() * kBlock;
  }

  // The block that the first of `mcus` MCUs has in `coefficients`. Those of one component and one
  // row lie side by side: `part` counts the rows of luma, and then the chromas.
  static constexpr int first_block(Mcu mcu, int part, int mcus) {
    const int segment = segment_mcus(mcu), skipped = segment - mcus;
    return part < mcu.down ? (part * segment + skipped) * mcu.across
                           : (mcu.luma_blocks() + part - mcu.down) * segment + skipped;
  }

  Lanes();
  void start(int lane, const Tables&, const uint8_t* data, uint32_t bit, uint32_t position);
  // Takes a symbol that the tables lack. Returns false at the end of the batch, or for a bad code.
  bool search(int lane);
  // Makes a lane take steps that change nothing.
  void park(int lane);

  // The next 57 bits of a lane or more, at the top.
  uint64_t front(int lane) const {
    uint64_t bytes;
    std::memcpy(&bytes, data[lane] + bit[lane] / 8, sizeof bytes);
    return __builtin_bswap64(bytes) << bit[lane] % 8;
  }

  int16_t& coefficient(int lane, size_t at) { return coefficients[lane][places[at].slot]; }

  Place places[2 * kPlane];
  const Tables* tables[kStreams];
  const uint8_t* data[kStreams];
  uint32_t bit[kStreams];
  uint32_t position[kStreams];

  // All 0 between batches.
  alignas(64) int16_t coefficients[kStreams][(kSegmentBlocks + 3) * kBlock] = {};
};

}  // namespace feedline::jpeg
