// The serial part of decoding: bytes to bits, and bits to coefficients.

using jpeg::kStreams;
using jpeg::Lanes;

void unstuff(const uint8_t*& source, const uint8_t* end, uint8_t*& target) {
  const uint8_t* from = source;
  uint8_t* to = target;
  while (from < end) {
    if (end - from >= 2 * kBytes) {
      const U8 first = load<U8>(from), second = load<U8>(from + kBytes);
      store(to, first), store(to + kBytes, second);
      const int plain = first_set(U8(first == 0xFF), U8(second == 0xFF));
      if (plain == 2 * kBytes) {
        from += 2 * kBytes, to += 2 * kBytes;
        continue;
      }
      from += plain, to += plain;
    }
    const bool escape = *from == 0xFF;
    if (escape && (end - from < 2 || from[1])) break;
    *to++ = *from;
    from += 1 + escape;
  }
  source = from, target = to;
}

// The bits at the front of a lane, with a 1 after them: how far it has risen counts those taken.
FEEDLINE_INLINE uint64_t load_front(const Lanes& lanes, int lane) {
  const size_t bit = lanes.bit[lane];
  return __builtin_bswap64(load<uint64_t>(lanes.data[lane] + bit / 8)) << bit % 8 | 1;
}

FEEDLINE_INLINE void take(Lanes& lanes, int lane, const jpeg::Step& step, uint64_t& front,
                          size_t& position) {
  const unsigned bits = step.bits;
  const ptrdiff_t zeros = step.zeros;
  const uint16_t value = (front >> (-bits & 63)) + step.bias;
  front <<= bits & 63;
  position = (position + 1 + zeros) | size_t(zeros) >> 58;  // For -1, that is `position | 63`.
  lanes.coefficients[lane][lanes.places[position].slot] = value;
}

// Every step moves a position forward by at most 16 or to the end of its block, and all places
// from the end of the batch on stop the lane. So positions stay inside `places`.
int run_lanes(Lanes& lanes) {
  size_t position[kStreams];
  uint64_t front[kStreams];
  int stopped;
#pragma GCC unroll 8
  for (int lane = 0; lane < kStreams; ++lane)
    position[lane] = lanes.position[lane], front[lane] = 1;
  while (true) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kStreams; ++lane) {
      lanes.bit[lane] += __builtin_ctzll(front[lane]);
      front[lane] = load_front(lanes, lane);
    }
#pragma GCC unroll 8
    for (int round = 0; round < jpeg::kStepsPerLoad; ++round) {
#pragma GCC unroll 8
      for (int lane = 0; lane < kStreams; ++lane) {
        const size_t table = lanes.places[position[lane]].table;
        const jpeg::Step& step =
            lanes.tables[lane]->steps[table + (front[lane] >> (64 - jpeg::kLookupBits))];
        if (__builtin_expect(!step.bits, false)) {
          stopped = lane;
          goto stop;
        }
        take(lanes, lane, step, front[lane], position[lane]);
      }
    }
  }
stop:
#pragma GCC unroll 8
  for (int lane = 0; lane < kStreams; ++lane) {
    lanes.bit[lane] += __builtin_ctzll(front[lane]);
    lanes.position[lane] = position[lane];
  }
  return stopped;
}

int run_lanes_all(Lanes& lanes) {
  while (true) {
    const int lane = run_lanes(lanes);
    size_t position = lanes.position[lane];
    const int kind = lanes.places[position].table >> jpeg::kLookupBits;
    if (kind == jpeg::kTableKinds) return lane;
    uint64_t front = load_front(lanes, lane);
    const jpeg::Step step = lanes.tables[lane]->long_step(kind, front);
    if (!step.bits) return lane;
    take(lanes, lane, step, front, position);
    lanes.bit[lane] += step.bits, lanes.position[lane] = position;
  }
}
