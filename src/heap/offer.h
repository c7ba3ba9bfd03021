/* Opens the empty memory file that a shim has made for sprof to fill. */
#pragma once

#include <sys/types.h>

/* Returns -1 unless the thread's descriptor is still such a file, of that name. */
int offer_take(pid_t tid, int fd, const char *name);
/* The same for whichever descriptor that is. */
int offer_search(pid_t tid, const char *name);
