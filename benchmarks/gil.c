// Adds up the CPU time between taking the GIL and dropping it. CPython signals one condition
// variable at each, so this library is preloaded in front of `pthread_cond_signal`.
//
// A sampling profiler would read too low: a thread that wakes often starts just after a clock
// tick, and is done before the next.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

atomic_long held_nanoseconds;

static int (*real_signal)(pthread_cond_t*);
static pthread_cond_t *dropped, *taken;
static _Thread_local pthread_cond_t* latest;
static _Thread_local long since;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

int pthread_cond_signal(pthread_cond_t* condition) {
  // On x86, glibc before 2.36 would give an obsolete version by default.
  if (!real_signal) real_signal = dlvsym(RTLD_NEXT, "pthread_cond_signal", "GLIBC_2.3.2");
  if (!real_signal) real_signal = dlsym(RTLD_NEXT, "pthread_cond_signal");
  latest = condition;
  if (condition == taken) since = now();
  const int result = real_signal(condition);
  if (condition == dropped && since) held_nanoseconds += now() - since;
  return result;
}

// Call this with the GIL, and with Python's functions that drop and take it.
void find_conditions(void* (*drop)(void), void (*take)(void*)) {
  void* thread = drop();
  dropped = latest;
  take(thread);
  taken = latest, since = now();
}
