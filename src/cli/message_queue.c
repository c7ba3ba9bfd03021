#include "cli/message_queue.h"

#include "cli/message.h"

#include <string.h>

static void keep(void *context, const char *message)
{
	struct inbox *inbox = context;
	pthread_mutex_lock(&inbox->lock);
	interner_add(&inbox->messages, message, strlen(message));
	pthread_mutex_unlock(&inbox->lock);
}

void inbox_open(struct inbox *inbox)
{
	divert_messages(keep, inbox);
}

void inbox_close(struct inbox *inbox)
{
	divert_messages(NULL, NULL);
	array_for_each (message, &inbox->messages.keys)
		say("%s", (const char *)message->bytes);
	interner_deinit(&inbox->messages);
	*inbox = EMPTY_INBOX;
}

const char *inbox_current(struct inbox *inbox)
{
	const char *message = NULL;
	pthread_mutex_lock(&inbox->lock);
	if (inbox->dismissed < interner_count(&inbox->messages))
		message = interner_get(&inbox->messages, inbox->dismissed + 1)->bytes;
	pthread_mutex_unlock(&inbox->lock);
	return message;
}

void inbox_dismiss(struct inbox *inbox)
{
	if (inbox_current(inbox))
		inbox->dismissed++;
}
