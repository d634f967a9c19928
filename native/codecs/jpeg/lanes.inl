// The serial part of decoding: bytes to bits, and bits to coefficients.

using jpeg::kStreams;
using jpeg::Lanes;

constexpr int kChunk = 64;  // Bytes, one for each bit of a word.

FEEDLINE_INLINE uint64_t places_of(uint8_t byte, const uint8_t* chunk) {
  uint64_t found = 0;
#pragma GCC unroll 4
  for (int i = 0; i < kChunk; i += kBytes) found |= bit_mask(U8(load<U8>(chunk + i) == byte)) << i;
  return found;
}

FEEDLINE_INLINE void copy_chunk(const uint8_t* from, uint8_t* to) {
#pragma GCC unroll 4
  for (int i = 0; i < kChunk; i += kBytes) store(to + i, load<U8>(from + i));
}

void unstuff(const uint8_t*& source, const uint8_t* end, uint8_t*& target) {
  const uint8_t* from = source;
  uint8_t* to = target;
  size_t skip = 0;  // 1 if the chunk starts with a stuffed zero.
  for (; end - from >= 2 * kChunk + 2; from += kChunk) {
    uint64_t escapes = places_of(0xFF, from);
    if (escapes & ~places_of(0, from + 1)) break;
    copy_chunk(from + skip, to);
    uint8_t* shifted = to - skip;
    skip = escapes >> (kChunk - 1);
    to = shifted + kChunk + skip - std::popcount(escapes);
    // What follows each zero is copied again, over it. Up to two spare copies land past `to`, and
    // cost less than a mispredicted branch.
    do {
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i, escapes &= escapes - 1) {
        const int zero = std::countr_zero(escapes) + 1;
        copy_chunk(from + zero + 1, shifted-- + zero);
      }
    } while (escapes);
  }
  for (from += skip; from < end;) {
    const bool escape = *from == 0xFF;
    if (escape && (end - from < 2 || from[1])) break;
    *to++ = *from;
    from += 1 + escape;
  }
  source = from, target = to;
}

// Every step moves a position forward by less than a block or to the end of its block, and all
// places from the end of the batch on stop the lane. So positions stay inside `places`.
//
// Loads tend to wait until the addresses of all earlier stores are known, which would put the lanes
// in single file. So no store's address depends on the step being looked up: a lead always goes to
// the next place, and a value is kept until its lane's next turn.
int run_lanes(Lanes& lanes) {
  size_t position[kStreams];
  uint64_t front[kStreams];
  uint32_t value[kStreams];
  int stopped;
#pragma GCC unroll 8
  for (int lane = 0; lane < kStreams; ++lane) {
    position[lane] = lanes.position[lane], front[lane] = 1;
    value[lane] = lanes.coefficient(lane, position[lane]);
  }
  while (true) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kStreams; ++lane) {
      lanes.bit[lane] += __builtin_ctzll(front[lane]);
      front[lane] = lanes.front(lane) | 1;  // How far this 1 has risen counts the bits taken.
    }
#pragma GCC unroll 8
    for (int round = 0; round < jpeg::kStepsPerLoad; ++round) {
#pragma GCC unroll 8
      for (int lane = 0; lane < kStreams; ++lane) {
        const size_t from = position[lane], table = lanes.places[from].table;
        const jpeg::Step& step = lanes.tables[lane]->steps[table + (front[lane] >> (table & 63))];
        const unsigned bits = step.bits;
        if (__builtin_expect(!bits, false)) {
          stopped = lane;
          goto stop;
        }
        position[lane] = step.after(from);
        lanes.coefficient(lane, from) = value[lane];
        value[lane] = step.value(front[lane]);
        lanes.coefficient(lane, from + 1) = step.lead;
        front[lane] <<= bits & 63;
      }
    }
  }
stop:
#pragma GCC unroll 8
  for (int lane = 0; lane < kStreams; ++lane) {
    lanes.bit[lane] += __builtin_ctzll(front[lane]);
    lanes.position[lane] = position[lane];
    lanes.coefficient(lane, position[lane]) = value[lane];
  }
  return stopped;
}
