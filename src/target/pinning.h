/* Binds sprof's own threads to CPUs. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Has the thread run only on that CPU. Returns false if it may not. */
bool pin_thread(pthread_t thread, int cpu);
