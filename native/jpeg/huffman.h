// Huffman decoding in lanes. One symbol depends on the last, so a single stream leaves most of a
// core idle. Here several streams advance in turn, by steps that have no unpredictable branch:
// tables say how far to move, which table comes next, and where the coefficient goes.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "jpeg/header.h"

namespace feedline::jpeg {

constexpr int kStreams = 4;
constexpr int kBlock = 64;  // Coefficients.

// Each row of MCUs is cut into segments of this many pixels, and decoding can start at any of
// them. A lane decodes a batch of MCUs at a time: a segment, or part of one.
constexpr int kSegmentWidth = 64;
constexpr int kSegmentBlocks = 24;  // At most.
constexpr int segment_mcus(Mcu mcu) { return kSegmentWidth / (8 * mcu.across); }
constexpr int kLongestBatchBytes = (kSegmentBlocks + 1) * kBlock * sizeof(uint32_t);

// A step looks up this many bits, and takes at most `kStepBits`: a load gives 57 bits or more.
constexpr int kLookupBits = 11, kStepsPerLoad = 3, kStepBits = 57 / kStepsPerLoad;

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

// What to do with the code and the magnitude at the front of a stream.
struct Step {
  uint8_t bits;   // Of both. 0 if the table cannot tell.
  int8_t zeros;   // Coefficients to skip, or -1 for the rest of the block.
  uint16_t bias;  // Those bits plus this are the coefficient.
};

class Tables {
 public:
  // Returns false if a code is malformed.
  bool build(const Header&);
  bool matches(const Header&) const;

  // The step for a code that is too long for `steps`. It has no bits if there is no such code.
  Step long_step(int kind, uint64_t front) const;

  // A table for each kind, then one of steps without bits, which stops a lane.
  Step steps[(kTableKinds + 1) << kLookupBits] = {};

 private:
  struct Code {
    std::vector<uint8_t> source;
    uint32_t limits[kLongestCode];  // The first 16 bits past the codes of each length.
    int offsets[kLongestCode];      // From a code to its symbol in `source`.
  };

  bool build(int kind);

  Code codes_[kTableKinds];
};

// What follows from the position of the last coefficient decoded.
struct Place {
  uint16_t table;  // Where the table for the next symbol starts in `steps`.
  uint16_t slot;   // Where that coefficient is stored.
};

struct Lanes {
  // A sampling's places: a spare block, a segment, and a spare block for damaged runs to end in.
  static constexpr int kPlaces = (kSegmentBlocks + 2) * kBlock;

  // A batch always ends at the end of the segment, however many MCUs it has.
  static constexpr uint32_t last_position(Sampling sampling) {
    return (sampling + 1) * kPlaces - kBlock - 1;
  }

  // The block that the first of `mcus` MCUs has in `coefficients`. Those of one component and one
  // row lie side by side: `part` counts the rows of luma, and then the chromas.
  static constexpr int first_block(Mcu mcu, int part, int mcus) {
    const int segment = segment_mcus(mcu), skipped = segment - mcus;
    return part < mcu.down ? (part * segment + skipped) * mcu.across
                           : (mcu.luma_blocks() + part - mcu.down) * segment + skipped;
  }

  Lanes();
  void start(int lane, const Tables&, const uint8_t* data, uint32_t bit, Sampling, int mcus);
  // Makes a lane take steps that change nothing.
  void park(int lane);

  const Tables* tables[kStreams];
  const uint8_t* data[kStreams];
  uint32_t bit[kStreams];
  uint32_t position[kStreams];
  Place places[kSamplings * kPlaces];
  alignas(64) int16_t coefficients[kStreams][(kSegmentBlocks + 3) * kBlock] = {};
};

}  // namespace feedline::jpeg
