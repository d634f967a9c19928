#include "records/crc32c.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <nmmintrin.h>
#define FEEDLINE_CRC_TARGET __attribute__((target("sse4.2")))
#elif defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__))
#if defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif
#if defined(__clang__)
#define FEEDLINE_CRC_TARGET __attribute__((target("crc")))
#else
#define FEEDLINE_CRC_TARGET __attribute__((target("+crc")))
#endif
#endif

namespace feedline {
namespace {

static_assert(std::endian::native == std::endian::little);

// The register is a polynomial over GF(2) with x^0 in its top bit.
constexpr uint32_t kPolynomial = 0x82f63b78;
constexpr uint32_t kOne = 0x80000000;

constexpr uint32_t times_x(uint32_t a) { return (a >> 1) ^ (a & 1 ? kPolynomial : 0); }

// Advances a register over `Bytes` zero bytes, which multiplies it by x^(8 * Bytes).
template <size_t Bytes>
class Shift {
 public:
  constexpr Shift() {
    uint32_t power = kOne;
    for (size_t i = 0; i < 8 * Bytes; ++i) power = times_x(power);
    std::array<uint32_t, 32> of_bit{};
    for (size_t bit = 32; bit-- > 0; power = times_x(power)) of_bit[bit] = power;
    for (size_t lane = 0; lane < 4; ++lane) {
      for (unsigned byte = 1; byte < 256; ++byte) {
        table_[lane][byte] =
            table_[lane][byte & (byte - 1)] ^ of_bit[8 * lane + std::countr_zero(byte)];
      }
    }
  }

  uint32_t operator()(uint32_t crc) const {
    return table_[0][crc & 255] ^ table_[1][(crc >> 8) & 255] ^ table_[2][(crc >> 16) & 255] ^
           table_[3][crc >> 24];
  }

 private:
  std::array<std::array<uint32_t, 256>, 4> table_{};
};

template <size_t Bytes>
constexpr Shift<Bytes> kShift;

template <typename T>
T load(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

uint32_t portable_step(uint32_t crc, const uint8_t* eight) {
  return kShift<8>(crc ^ load<uint32_t>(eight)) ^ kShift<4>(load<uint32_t>(eight + 4));
}

using Streams = std::array<uint32_t, 4>;
constexpr size_t kRound = 32;  // Eight bytes for each stream.
constexpr Streams kFresh = {0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff};

// Takes the bytes that are left, from tables, and gives the results.
Streams finish_dealing(Streams crcs, std::span<const uint8_t> bytes) {
  for (size_t at = 0; at < bytes.size(); at += kRound) {
    uint8_t round[kRound] = {};
    std::memcpy(round, &bytes[at], std::min(kRound, bytes.size() - at));
    for (size_t i = 0; i < crcs.size(); ++i) crcs[i] = portable_step(crcs[i], round + 8 * i);
  }
  for (uint32_t& crc : crcs) crc = ~crc;
  return crcs;
}

#ifdef FEEDLINE_CRC_TARGET
#if defined(__x86_64__)
bool has_instruction() { return __builtin_cpu_supports("sse4.2"); }
FEEDLINE_CRC_TARGET uint64_t step(uint64_t crc, uint64_t word) { return _mm_crc32_u64(crc, word); }
FEEDLINE_CRC_TARGET uint64_t step(uint64_t crc, uint8_t byte) {
  return _mm_crc32_u8(static_cast<uint32_t>(crc), byte);
}
#else
bool has_instruction() {
#if defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_CRC32;
#else
  return true;
#endif
}
// Assembly, because older compilers hide the intrinsics unless the whole file targets CRC.
FEEDLINE_CRC_TARGET uint64_t step(uint64_t crc, uint64_t word) {
  asm("crc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
  return crc;
}
FEEDLINE_CRC_TARGET uint64_t step(uint64_t crc, uint8_t byte) {
  asm("crc32cb %w0, %w0, %w1" : "+r"(crc) : "r"(uint32_t{byte}));
  return crc;
}
#endif

constexpr uintptr_t kAhead = 4096;

// The instruction takes three cycles but can start every cycle, so three streams run abreast, on
// neighbouring blocks, and are then joined.
template <size_t Block>
FEEDLINE_CRC_TARGET uint64_t triples(uint64_t crc, std::span<const uint8_t>& bytes) {
  for (; bytes.size() >= 3 * Block; bytes = bytes.subspan(3 * Block)) {
    uint64_t second = 0, third = 0;
    for (const uint8_t* at = bytes.data(); at < bytes.data() + Block; at += 8) {
      // Three short streams defeat the processor's own prefetching. Any address may be prefetched.
      const auto done = static_cast<uintptr_t>(3 * (at - bytes.data()));
      __builtin_prefetch(
          reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(bytes.data()) + done + kAhead));
      crc = step(crc, load<uint64_t>(at));
      second = step(second, load<uint64_t>(at + Block));
      third = step(third, load<uint64_t>(at + 2 * Block));
    }
    crc = kShift<Block>(static_cast<uint32_t>(crc)) ^ second;
    crc = kShift<Block>(static_cast<uint32_t>(crc)) ^ third;
  }
  return crc;
}

FEEDLINE_CRC_TARGET uint32_t in_hardware(std::span<const uint8_t> bytes) {
  uint64_t crc = triples<1024>(0xffffffff, bytes);
  crc = triples<128>(crc, bytes);
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) crc = step(crc, load<uint64_t>(bytes.data()));
  for (uint8_t byte : bytes) crc = step(crc, byte);
  return ~static_cast<uint32_t>(crc);
}

FEEDLINE_CRC_TARGET Streams dealt_in_hardware(std::span<const uint8_t> bytes) {
  uint64_t a = kFresh[0], b = kFresh[1], c = kFresh[2], d = kFresh[3];
  for (; bytes.size() >= kRound; bytes = bytes.subspan(kRound)) {
    const uint8_t* at = bytes.data();
    a = step(a, load<uint64_t>(at)), b = step(b, load<uint64_t>(at + 8));
    c = step(c, load<uint64_t>(at + 16)), d = step(d, load<uint64_t>(at + 24));
  }
  return finish_dealing({uint32_t(a), uint32_t(b), uint32_t(c), uint32_t(d)}, bytes);
}
#endif

}  // namespace

uint32_t crc32c_portable(std::span<const uint8_t> bytes) {
  uint32_t crc = 0xffffffff;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) crc = portable_step(crc, bytes.data());
  for (uint8_t byte : bytes) crc = kShift<1>(crc ^ byte);
  return ~crc;
}

uint32_t crc32c(std::span<const uint8_t> bytes) {
#ifdef FEEDLINE_CRC_TARGET
  static const bool hardware = has_instruction();
  if (hardware) return in_hardware(bytes);
#endif
  return crc32c_portable(bytes);
}

Streams crc32c_dealt_portable(std::span<const uint8_t> bytes) {
  return finish_dealing(kFresh, bytes);
}

Streams crc32c_dealt(std::span<const uint8_t> bytes) {
#ifdef FEEDLINE_CRC_TARGET
  static const bool hardware = has_instruction();
  if (hardware) return dealt_in_hardware(bytes);
#endif
  return crc32c_dealt_portable(bytes);
}

}  // namespace feedline
