/* Keeps sprof's own messages while the screen is up. */
#pragma once

#include "base/interner.h"

#include <pthread.h>

struct inbox {
	pthread_mutex_t lock;
	struct interner messages; /* one that is repeated is kept once */
	uint32_t dismissed;	  /* how many of them */
};

#define EMPTY_INBOX ((struct inbox){.lock = PTHREAD_MUTEX_INITIALIZER})

void inbox_open(struct inbox *inbox);
/* Says all that it has kept, dismissed or not, and lets further messages through. */
void inbox_close(struct inbox *inbox);

/* The oldest message that was not dismissed, or NULL. It holds until the inbox is closed. */
const char *inbox_current(struct inbox *inbox);
void inbox_dismiss(struct inbox *inbox);
