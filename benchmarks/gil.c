// A sampling profiler with one question: does the thread that is using the CPU hold the GIL?
// The kernel sends SIGPROF on each tick of the process's CPU time, to the thread that used it.
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

int PyGILState_Check(void);  // Only reads thread state, so it is safe in a signal handler.

atomic_long samples, holding;

static void sample(int signal) {
  ++samples;
  holding += PyGILState_Check();
}

void set_sampling(int on) {
  struct sigaction action = {.sa_handler = sample, .sa_flags = SA_RESTART};
  struct timeval every = {.tv_usec = on ? 1000 : 0};
  struct itimerval timer = {every, every};
  sigaction(SIGPROF, &action, 0);
  setitimer(ITIMER_PROF, &timer, 0);
}
