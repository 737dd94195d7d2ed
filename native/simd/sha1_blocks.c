// SHA-1's compression function, as FIPS 180-4 defines it. The loops over the rounds are unrolled, so
// that each index and each choice of function becomes a constant.
#include "sha1_blocks.h"

#include "cpu_features.h"

enum { BLOCK = 64 };
static const uint32_t round_constants[] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};

static inline uint32_t rotate_left(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }

static inline uint32_t read_big_endian(const uint8_t* at) {
  return (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
}

static void add_block_scalar(uint32_t* state, const uint8_t* block) {
  uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
  uint32_t w[16];
#pragma GCC unroll 80
  for (int i = 0; i < 80; i++) {
    w[i % 16] = i < 16 ? read_big_endian(block + 4 * i)
                       : rotate_left(w[(i + 13) % 16] ^ w[(i + 8) % 16] ^ w[(i + 2) % 16] ^ w[i % 16], 1);
    const uint32_t mixed = i < 20 ? d ^ (b & (c ^ d)) : i / 20 == 2 ? (b & c) + (d & (b ^ c)) : b ^ c ^ d;
    const uint32_t next = e + round_constants[i / 20] + w[i % 16] + mixed + rotate_left(a, 5);
    e = d, d = c, c = rotate_left(b, 30), b = a, a = next;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

#if defined(__x86_64__)

// These instructions do four rounds at a time, and want the first word in the highest lane.
USES_SHA1 static void add_blocks_simd(uint32_t* state, const uint8_t* block, size_t count) {
  enum { REVERSE_WORDS = 0x1b };
  const __m128i reverse_bytes = _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  __m128i abcd = _mm_shuffle_epi32(_mm_loadu_si128((const __m128i*)state), REVERSE_WORDS);
  __m128i e = _mm_set_epi32((int)state[4], 0, 0, 0);
  for (; count > 0; count--, block += BLOCK) {
    const __m128i at_start = abcd;
    __m128i earlier = abcd;
    __m128i w[4];
#pragma GCC unroll 20
    for (int i = 0; i < 20; i++) {
      w[i % 4] =
          i < 4 ? _mm_shuffle_epi8(_mm_loadu_si128((const __m128i*)block + i), reverse_bytes)
                : _mm_sha1msg2_epu32(_mm_sha1msg1_epu32(w[i % 4], w[(i + 1) % 4]) ^ w[(i + 2) % 4], w[(i + 3) % 4]);
      const __m128i input = i == 0 ? _mm_add_epi32(e, w[0]) : _mm_sha1nexte_epu32(earlier, w[i % 4]);
      earlier = abcd;
      abcd = i < 5    ? _mm_sha1rnds4_epu32(abcd, input, 0)
             : i < 10 ? _mm_sha1rnds4_epu32(abcd, input, 1)
             : i < 15 ? _mm_sha1rnds4_epu32(abcd, input, 2)
                      : _mm_sha1rnds4_epu32(abcd, input, 3);
    }
    e = _mm_sha1nexte_epu32(earlier, e);
    abcd = _mm_add_epi32(abcd, at_start);
  }
  _mm_storeu_si128((__m128i*)state, _mm_shuffle_epi32(abcd, REVERSE_WORDS));
  state[4] = _mm_extract_epi32(e, 3);
}

#elif defined(__AARCH64EL__)

USES_SHA1 static void add_blocks_simd(uint32_t* state, const uint8_t* block, size_t count) {
  uint32x4_t abcd = vld1q_u32(state);
  uint32_t e = state[4];
  for (; count > 0; count--, block += BLOCK) {
    const uint32x4_t abcd_at_start = abcd;
    const uint32_t e_at_start = e;
    uint32x4_t w[4];
#pragma GCC unroll 20
    for (int i = 0; i < 20; i++) {
      w[i % 4] = i < 4 ? vreinterpretq_u32_u8(vrev32q_u8(vld1q_u8(block + 16 * i)))
                       : vsha1su1q_u32(vsha1su0q_u32(w[i % 4], w[(i + 1) % 4], w[(i + 2) % 4]), w[(i + 3) % 4]);
      const uint32x4_t input = vaddq_u32(w[i % 4], vdupq_n_u32(round_constants[i / 5]));
      const uint32_t next_e = vsha1h_u32(vgetq_lane_u32(abcd, 0));
      abcd = i < 5        ? vsha1cq_u32(abcd, e, input)
             : i / 5 == 2 ? vsha1mq_u32(abcd, e, input)
                          : vsha1pq_u32(abcd, e, input);
      e = next_e;
    }
    abcd = vaddq_u32(abcd, abcd_at_start);
    e += e_at_start;
  }
  vst1q_u32(state, abcd);
  state[4] = e;
}

#endif

void sha1_add_blocks(uint32_t* state, const char* blocks, size_t count) {
  const uint8_t* bytes = (const uint8_t*)blocks;
#ifdef USES_SHA1
  if (cpu_has_feature(CPU_SHA1)) {
    add_blocks_simd(state, bytes, count);
    return;
  }
#endif
  for (size_t i = 0; i < count; i++) add_block_scalar(state, bytes + i * BLOCK);
}
