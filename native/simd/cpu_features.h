// CPU feature detection. One binary runs on all CPUs of its architecture, so each function that uses optional
// instructions is compiled for them individually, and is called only after `cpu_has_feature`.
#pragma once

#include <stdbool.h>

enum cpu_feature { CPU_SHA1 = 1, CPU_CRC32 = 2, CPU_ADLER32 = 4 };

// Always false with TASKDIFF_PLAIN_PROCESSOR=1, which lets the tests reach the scalar code.
bool cpu_has_feature(enum cpu_feature feature);

#if defined(__x86_64__)
#include <immintrin.h>
#define USES_SHA1 __attribute__((target("sha,sse4.1")))
#define USES_CRC32 __attribute__((target("pclmul")))
#define USES_ADLER32 __attribute__((target("ssse3")))
#elif defined(__AARCH64EL__)
#include <arm_acle.h>
#include <arm_neon.h>
#ifdef __APPLE__
#define USES_SHA1
#define USES_CRC32
#else
#define USES_SHA1 __attribute__((target("+crypto")))
#define USES_CRC32 __attribute__((target("+crc")))
#endif
#define USES_ADLER32
#endif
