// zlib's CRC-32, with hardware acceleration for all but the last few bytes.
#include <stdint.h>
#include <string.h>
#include <zlib.h>

#include "cpu_features.h"

// zlib's own, which scripts/vendor.js renames.
uLong plain_crc32_z(uLong crc, const Bytef* bytes, z_size_t size);

enum { BLOCK = 64 };

#if defined(__x86_64__)

// A CRC is a remainder, so 16 bytes can be moved onto later ones by multiplying them, without carries,
// by the remainders of the powers of x that lie between. `powers` has one for each half.
USES_CRC32 static inline __m128i fold_block(__m128i moved, __m128i powers, __m128i onto) {
  return _mm_clmulepi64_si128(moved, powers, 0x00) ^ _mm_clmulepi64_si128(moved, powers, 0x11) ^ onto;
}

USES_CRC32 static uLong add_blocks(uLong crc, const uint8_t* bytes, size_t count) {
  const __m128i by_64_bytes = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
  const __m128i by_16_bytes = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0);
  const __m128i* at = (const __m128i*)bytes;
  __m128i a = _mm_loadu_si128(at) ^ _mm_cvtsi32_si128((int)~crc);
  __m128i b = _mm_loadu_si128(at + 1), c = _mm_loadu_si128(at + 2), d = _mm_loadu_si128(at + 3);
  while (--count > 0) {
    at += 4;
    a = fold_block(a, by_64_bytes, _mm_loadu_si128(at));
    b = fold_block(b, by_64_bytes, _mm_loadu_si128(at + 1));
    c = fold_block(c, by_64_bytes, _mm_loadu_si128(at + 2));
    d = fold_block(d, by_64_bytes, _mm_loadu_si128(at + 3));
  }
  const __m128i rest = fold_block(fold_block(fold_block(a, by_16_bytes, b), by_16_bytes, c), by_16_bytes, d);
  // zlib inverts the value that it is given, so this starts from zero.
  return plain_crc32_z(0xffffffff, (const Bytef*)&rest, sizeof rest);
}

#elif defined(__AARCH64EL__)

USES_CRC32 static uLong add_blocks(uLong crc, const uint8_t* bytes, size_t count) {
  uint32_t inverted = ~crc;
  for (size_t offset = 0; offset < count * BLOCK; offset += sizeof(uint64_t)) {
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    inverted = __crc32d(inverted, word);
  }
  return ~inverted;
}

#endif

uLong crc32_z(uLong crc, const Bytef* bytes, z_size_t size) {
#ifdef USES_CRC32
  if (size >= BLOCK && cpu_has_feature(CPU_CRC32)) {
    crc = add_blocks(crc, bytes, size / BLOCK);
    bytes += size - size % BLOCK;
    size %= BLOCK;
  }
#endif
  return plain_crc32_z(crc, bytes, size);
}
