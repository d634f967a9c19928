// For LD_PRELOAD. While FLAKY_ERRNO is set, some reads of files below a folder called "mount" fail
// with it: one in FLAKY_ONE_IN of those that ask for at least FLAKY_BYTES.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fails(int descriptor, size_t size) {
  const char* const number = getenv("FLAKY_ERRNO");
  if (!number || size < (size_t)atoi(getenv("FLAKY_BYTES"))) return 0;
  char link[32], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/mount/")) return 0;
  if (rand() % atoi(getenv("FLAKY_ONE_IN"))) return 0;
  errno = atoi(number);
  return 1;
}

ssize_t read(int descriptor, void* out, size_t size) {
  return fails(descriptor, size) ? -1 : syscall(SYS_read, descriptor, out, size);
}

ssize_t pread(int descriptor, void* out, size_t size, off_t at) {
  return fails(descriptor, size) ? -1 : syscall(SYS_pread64, descriptor, out, size, at);
}

ssize_t pread64(int descriptor, void* out, size_t size, off64_t at) {
  return pread(descriptor, out, size, at);
}
