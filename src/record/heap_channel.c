#include "record/heap_channel.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "heap/collector.h"
#include "heap/preload.h"
#include "heap/program.h"

struct heap_channel {
	struct collector collector;
	char **environment;
};

struct heap_channel *heap_channel_create(const char *program,
					 const struct record_settings *settings,
					 struct error *error)
{
	if (!program_accepts_shim(program, error))
		return NULL;
	AUTO_FREE char *shim = preload_find_shim(error);
	if (!shim)
		return NULL;

	struct heap_channel *channel = xcalloc(1, sizeof *channel);
	if (collector_init(&channel->collector, (uint64_t)settings->heap_interval_bytes,
			   settings->children, error))
		channel->environment =
			preload_environment(environ, shim, channel->collector.key, error);
	if (!channel->environment)
		heap_channel_destroy(TAKE(channel));
	return channel;
}

void heap_channel_destroy(struct heap_channel *channel)
{
	if (!channel)
		return;
	collector_deinit(&channel->collector);
	preload_environment_destroy(channel->environment);
	free(channel);
}

char *const *heap_channel_environment(const struct heap_channel *channel)
{
	return channel->environment;
}

struct collector *heap_channel_collector(struct heap_channel *channel)
{
	return &channel->collector;
}
