#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Has one of sprof's own threads run only on that CPU. Returns false if it may not. */
bool pin_thread(pthread_t thread, int cpu);
