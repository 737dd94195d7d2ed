// Replaces zlib's inner loop for inflating. It reads eight bytes at a time, and copies a match in chunks of 16. A match
// that starts before this call's output, or comes near the end of the buffer, is left to zlib's slow path, which also
// rejects a distance that is too large.
#include <stdint.h>
#include <string.h>

// zlib's headers need this order.
// clang-format off
#include "zutil.h"
#include "inftrees.h"
#include "inflate.h"
#include "inffast.h"
// clang-format on

// The most that one iteration needs of each buffer. scripts/vendor.js makes zlib check the same limits.
enum { MIN_INPUT = 16, MIN_OUTPUT = 3 };
enum { CHUNK = 16 };

// The meaning of a table entry's `op`. With none of these set, it is a literal or leads to a second table.
enum { EXTRA_BITS = 15, HAS_BASE = 16, ENDS_BLOCK = 32, IS_NO_SYMBOL = 64 };

struct bit_reader {
  const unsigned char* next;
  uint64_t buffer;
  unsigned count;
};

// Leaves at least 56 bits, and a whole match takes at most 48. Bits above `count` are read again later.
static inline void refill_bits(struct bit_reader* bits) {
  uint64_t word;
  memcpy(&word, bits->next, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  word = __builtin_bswap64(word);
#endif
  bits->buffer |= word << bits->count;
  bits->next += (63 - bits->count) / 8;
  bits->count |= 56;
}

static inline unsigned peek_bits(const struct bit_reader* bits, unsigned count) {
  return bits->buffer & ((1U << count) - 1);
}

static inline unsigned take_bits(struct bit_reader* bits, unsigned count) {
  const unsigned value = peek_bits(bits, count);
  bits->buffer >>= count;
  bits->count -= count;
  return value;
}

// Takes the bits of a symbol whose entry in the first table is known.
static inline code take_symbol(struct bit_reader* bits, const code* table, code entry) {
  take_bits(bits, entry.bits);
  if (__builtin_expect(entry.op != 0 && entry.op <= EXTRA_BITS, 0)) {
    entry = table[entry.val + peek_bits(bits, entry.op)];
    take_bits(bits, entry.bits);
  }
  return entry;
}

// May write up to `CHUNK - 1` bytes beyond the match.
static inline void copy_match(unsigned char* out, size_t distance, size_t length) {
  const unsigned char* from = out - distance;
  unsigned char* const end = out + length;
  // Only `distance` bytes of a chunk are valid, but each copy doubles the pattern that the next one reads.
  for (; distance < CHUNK && out < end; out += distance, distance *= 2) memmove(out, from, CHUNK);
  for (; out < end; out += CHUNK, from += CHUNK) memcpy(out, from, CHUNK);
}

static void set_error(z_streamp stream, char* reason) {
  stream->msg = reason;
  ((struct inflate_state*)stream->state)->mode = BAD;
}

// `initial_avail_out` is the output space that the call to `inflate` began with.
void ZLIB_INTERNAL inflate_fast(z_streamp stream, unsigned initial_avail_out) {
  struct inflate_state* const state = (struct inflate_state*)stream->state;
  const code* const lengths = state->lencode;
  const code* const distances = state->distcode;
  const unsigned length_mask = (1U << state->lenbits) - 1;
  const unsigned distance_mask = (1U << state->distbits) - 1;
  const unsigned char* const input_end = stream->next_in + stream->avail_in;
  unsigned char* out = stream->next_out;
  unsigned char* const output_end = out + stream->avail_out;
  const unsigned char* const output_start = output_end - initial_avail_out;
  struct bit_reader bits = {stream->next_in, state->hold, state->bits};

  do {
    refill_bits(&bits);
    code entry = lengths[bits.buffer & length_mask];
    if (entry.op == 0) {
      take_bits(&bits, entry.bits);
      *out++ = entry.val;
      entry = lengths[bits.buffer & length_mask];
      if (entry.op == 0) {
        take_bits(&bits, entry.bits);
        *out++ = entry.val;
        entry = lengths[bits.buffer & length_mask];
      }
      refill_bits(&bits);
    }
    entry = take_symbol(&bits, lengths, entry);
    if (entry.op == 0) {
      *out++ = entry.val;
      continue;
    }
    if (entry.op & IS_NO_SYMBOL) {
      if (entry.op & ENDS_BLOCK) {
        state->mode = TYPE;
      } else {
        set_error(stream, "invalid literal/length code");
      }
      break;
    }
    const unsigned length = entry.val + take_bits(&bits, entry.op & EXTRA_BITS);
    entry = take_symbol(&bits, distances, distances[bits.buffer & distance_mask]);
    if (!(entry.op & HAS_BASE)) {
      set_error(stream, "invalid distance code");
      break;
    }
    const unsigned distance = entry.val + take_bits(&bits, entry.op & EXTRA_BITS);
    if (distance > out - output_start || length + CHUNK > output_end - out) {
      state->was = state->length = length;
      state->offset = distance;
      state->mode = MATCH;
      break;
    }
    copy_match(out, distance, length);
    out += length;
  } while (input_end - bits.next >= MIN_INPUT && output_end - out >= MIN_OUTPUT);

  // Unused whole bytes are returned to the input, since they may belong to what follows the stream.
  stream->next_in = (Bytef*)bits.next - bits.count / 8;
  stream->avail_in = input_end - stream->next_in;
  stream->next_out = out;
  stream->avail_out = output_end - out;
  state->bits = bits.count % 8;
  state->hold = peek_bits(&bits, state->bits);
}
