// The lower bound for a full scan: one stat for each file, and nothing else.
// Arguments: a file of NUL-terminated paths in git's order, the thread count, and the pass count.
// Prints the median elapsed time and the mean CPU time of a pass, in milliseconds.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PASSES = 99, MAX_THREADS = 64, BATCH = 256 };

static struct File {
  const char* directory;
  const char* name;
}* files;
static size_t count;
static atomic_size_t next;

static void* statRemainingFiles(void* unused) {
  const char* opened = "";
  int directory = -1;
  for (size_t first; (first = atomic_fetch_add(&next, BATCH)) < count;) {
    for (size_t i = first; i < first + BATCH && i < count; i++) {
      if (files[i].directory != opened) {
        if (directory >= 0) close(directory);
        opened = files[i].directory;
        directory = open(opened, O_RDONLY | O_DIRECTORY);
      }
      struct stat result;
      if (fstatat(directory, files[i].name, &result, AT_SYMLINK_NOFOLLOW) != 0) abort();
    }
  }
  if (directory >= 0) close(directory);
  return unused;
}

static void readFileList(FILE* list) {
  char* path = NULL;
  for (size_t size = 0, capacity = 0; getdelim(&path, &size, '\0', list) > 0; path = NULL, size = 0) {
    if (count == capacity) files = realloc(files, (capacity = 2 * capacity + BATCH) * sizeof *files);
    char* slash = strrchr(path, '/');
    if (slash) *slash = '\0';
    const char* directory = slash ? path : ".";
    if (count > 0 && strcmp(directory, files[count - 1].directory) == 0) directory = files[count - 1].directory;
    files[count++] = (struct File){directory, slash ? slash + 1 : path};
  }
}

static double readClockMs(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int compareDoubles(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  FILE* list = argc == 4 ? fopen(argv[1], "r") : NULL;
  int cores = list ? atoi(argv[2]) : 0;
  int passes = list ? atoi(argv[3]) : 0;
  if (cores < 1 || passes < 1 || passes > MAX_PASSES) return 2;
  if (cores > MAX_THREADS) cores = MAX_THREADS;
  readFileList(list);
  double times[MAX_PASSES];
  double usedBefore = readClockMs(CLOCK_PROCESS_CPUTIME_ID);
  for (int pass = 0; pass < passes; pass++) {
    pthread_t threads[MAX_THREADS];
    double started = readClockMs(CLOCK_MONOTONIC);
    next = 0;
    for (int i = 0; i < cores; i++) pthread_create(&threads[i], NULL, statRemainingFiles, NULL);
    for (int i = 0; i < cores; i++) pthread_join(threads[i], NULL);
    times[pass] = readClockMs(CLOCK_MONOTONIC) - started;
  }
  qsort(times, passes, sizeof *times, compareDoubles);
  printf("%f %f\n", times[passes / 2], (readClockMs(CLOCK_PROCESS_CPUTIME_ID) - usedBefore) / passes);
  return 0;
}
