// zlib's Adler-32, 32 bytes at a time. Of its two sums, the low one adds up the bytes, and the high one
// adds up the low one after each byte. So a block adds to the high sum 32 times the low sum before it,
// and each of its bytes times the distance to its end.
#include <stdint.h>
#include <zlib.h>

#include "cpu_features.h"

// zlib's own, which scripts/vendor.js renames.
uLong plain_adler32_z(uLong adler, const Bytef* bytes, z_size_t size);

#ifdef USES_ADLER32

// No sum of so many blocks overflows 32 bits.
enum { BLOCK = 32, MAX_BLOCKS = 173, MODULUS = 65521 };

static const uint8_t distances[BLOCK] = {32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17,
                                         16, 15, 14, 13, 12, 11, 10, 9,  8,  7,  6,  5,  4,  3,  2,  1};

typedef uint32_t lanes __attribute__((vector_size(16)));

static inline uint32_t sum_lanes(lanes sums) { return sums[0] + sums[1] + sums[2] + sums[3]; }

// Adds 16 bytes to `plain`, and their products with `weights` to `weighted`.
USES_ADLER32 static inline void add_half(const uint8_t* at, const uint8_t* weights, lanes* plain, lanes* weighted) {
#ifdef __x86_64__
  const __m128i bytes = _mm_loadu_si128((const __m128i*)at);
  const __m128i pairs = _mm_maddubs_epi16(bytes, _mm_loadu_si128((const __m128i*)weights));
  *plain += (lanes)_mm_sad_epu8(bytes, _mm_setzero_si128());
  *weighted += (lanes)_mm_madd_epi16(pairs, _mm_set1_epi16(1));
#else
  const uint8x16_t bytes = vld1q_u8(at);
  const uint8x16_t factors = vld1q_u8(weights);
  const uint16x8_t pairs = vmlal_high_u8(vmull_u8(vget_low_u8(bytes), vget_low_u8(factors)), bytes, factors);
  *plain += (lanes)vpaddlq_u16(vpaddlq_u8(bytes));
  *weighted += (lanes)vpaddlq_u16(pairs);
#endif
}

USES_ADLER32 static uLong add_blocks(uLong adler, const uint8_t* at, size_t count) {
  lanes plain = {0}, weighted = {0}, before_each = {0};
  for (size_t i = 0; i < count; i++, at += BLOCK) {
    before_each += plain;
    add_half(at, distances, &plain, &weighted);
    add_half(at + 16, distances + 16, &plain, &weighted);
  }
  const uint64_t low = adler & 0xffff;
  const uint64_t high = (adler >> 16 & 0xffff) + BLOCK * (low * count + sum_lanes(before_each)) + sum_lanes(weighted);
  return high % MODULUS << 16 | (low + sum_lanes(plain)) % MODULUS;
}

#endif

uLong adler32_z(uLong adler, const Bytef* bytes, z_size_t size) {
#ifdef USES_ADLER32
  while (size >= BLOCK && cpu_has_feature(CPU_ADLER32)) {
    const size_t count = size / BLOCK < MAX_BLOCKS ? size / BLOCK : MAX_BLOCKS;
    adler = add_blocks(adler, bytes, count);
    bytes += count * BLOCK;
    size -= count * BLOCK;
  }
#endif
  return plain_adler32_z(adler, bytes, size);
}
