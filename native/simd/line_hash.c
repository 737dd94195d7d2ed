// Hashes a line for xdiff, eight bytes at a time. The hash only groups equal lines, so any gives the same hunks.
#include <stdint.h>
#include <string.h>

static uint64_t mix_word(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 32);
}

// Moves `text` to the start of the next line.
unsigned long hash_line(const char** text, const char* end) {
  const char* next = *text;
  const char* newline = memchr(next, '\n', end - next);
  const char* stop = newline ? newline : end;
  *text = newline ? newline + 1 : end;

  uint64_t hash = stop - next;
  uint64_t word = 0;
  for (; stop - next >= 8; next += 8) {
    memcpy(&word, next, 8);
    hash = mix_word(hash, word);
  }
  for (word = 0; next < stop; next++) word = (word << 8) | (unsigned char)*next;
  return mix_word(hash, word);
}
