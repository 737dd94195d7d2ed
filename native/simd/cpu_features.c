#include "cpu_features.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>

static int detect_features(void) {
  unsigned a = 0, b = 0, c = 0, d = 0;
  __get_cpuid(1, &a, &b, &c, &d);
  const int basic = (c & bit_PCLMUL ? CPU_CRC32 : 0) | (c & bit_SSSE3 ? CPU_ADLER32 : 0);
  const bool has_sha = (c & bit_SSE4_1) && __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_SHA);
  return basic | (has_sha ? CPU_SHA1 : 0);
}

#elif defined(__AARCH64EL__) && defined(__APPLE__)

static int detect_features(void) { return CPU_SHA1 | CPU_CRC32 | CPU_ADLER32; }

#elif defined(__AARCH64EL__) && defined(__linux__)
#include <sys/auxv.h>

static int detect_features(void) {
  const unsigned long has = getauxval(AT_HWCAP);
  return (has & HWCAP_SHA1 ? CPU_SHA1 : 0) | (has & HWCAP_CRC32 ? CPU_CRC32 : 0) | CPU_ADLER32;
}

#else

static int detect_features(void) { return 0; }

#endif

bool cpu_has_feature(enum cpu_feature feature) {
  // Detection is slow in a virtual machine. Threads that run it concurrently all store the same result.
  static atomic_int cached = -1;
  int found = atomic_load_explicit(&cached, memory_order_relaxed);
  if (found < 0) {
    const char* plain = getenv("TASKDIFF_PLAIN_PROCESSOR");
    found = plain != NULL && strcmp(plain, "1") == 0 ? 0 : detect_features();
    atomic_store_explicit(&cached, found, memory_order_relaxed);
  }
  return (found & feature) != 0;
}
