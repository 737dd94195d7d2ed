#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Mixes `count` blocks of 64 bytes into SHA-1's five words of state.
void sha1_add_blocks(uint32_t* state, const char* blocks, size_t count);

#ifdef __cplusplus
}
#endif
