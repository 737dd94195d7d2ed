// The libgit2 that the addon links: threads, collision-detecting SHA-1, and no network.
#pragma once

#define GIT_THREADS 1
#define GIT_USE_NSEC 1
#define GIT_USE_FUTIMENS 1
#define GIT_REGEX_REGCOMP 1
#define GIT_SHA1_COLLISIONDETECT 1
#define GIT_SHA256_BUILTIN 1
#define GIT_COMPRESSION_ZLIB 1
#define GIT_HTTPPARSER_BUILTIN 1
#define GIT_IO_POLL 1

#if __SIZEOF_POINTER__ == 8
#define GIT_ARCH_64 1
#else
#define GIT_ARCH_32 1
#endif

#ifdef __APPLE__
#define GIT_USE_STAT_MTIMESPEC 1
#else
#define GIT_USE_STAT_MTIM 1
#endif
