/* Queues sprof's own messages while top has the screen. */
#pragma once

#include "base/interner.h"

#include <pthread.h>

struct message_queue {
	pthread_mutex_t lock;
	struct interner messages; /* one that is repeated is kept once */
	uint32_t dismissed;	  /* how many of them */
};

#define EMPTY_MESSAGE_QUEUE ((struct message_queue){.lock = PTHREAD_MUTEX_INITIALIZER})

void message_queue_open(struct message_queue *queue);
/* Says all that it has kept, dismissed or not, and lets further messages through. */
void message_queue_close(struct message_queue *queue);

/* The oldest message that was not dismissed, or NULL. It is valid until the queue is closed. */
const char *message_queue_current(struct message_queue *queue);
void message_queue_dismiss(struct message_queue *queue);
