#include "cli/message_queue.h"

#include "cli/message.h"

#include <string.h>

static void keep(void *context, const char *message)
{
	struct message_queue *queue = context;
	pthread_mutex_lock(&queue->lock);
	interner_add(&queue->messages, message, strlen(message));
	pthread_mutex_unlock(&queue->lock);
}

void message_queue_open(struct message_queue *queue)
{
	divert_messages(keep, queue);
}

void message_queue_close(struct message_queue *queue)
{
	divert_messages(NULL, NULL);
	array_for_each (message, &queue->messages.keys)
		say("%s", (const char *)message->bytes);
	interner_deinit(&queue->messages);
	*queue = EMPTY_MESSAGE_QUEUE;
}

const char *message_queue_current(struct message_queue *queue)
{
	const char *message = NULL;
	pthread_mutex_lock(&queue->lock);
	if (queue->dismissed < interner_count(&queue->messages))
		message = interner_get(&queue->messages, queue->dismissed + 1)->bytes;
	pthread_mutex_unlock(&queue->lock);
	return message;
}

void message_queue_dismiss(struct message_queue *queue)
{
	if (message_queue_current(queue))
		queue->dismissed++;
}
