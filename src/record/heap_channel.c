#include "record/heap_channel.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "heap/collector.h"
#include "heap/preload.h"
#include "heap/program.h"
#include "heap/shim_paths.h"

struct heap_channel {
	struct collector collector;
	char **environment;
};

static bool prepare_launch(struct heap_channel *channel, const char *program, struct error *error)
{
	if (!program_accepts_shim(program, error))
		return false;
	AUTO_FREE char *shim = preloaded_shim_path(error);
	const struct channel_reader *reader =
		shim ? collector_add_segment(&channel->collector, error) : NULL;
	if (reader)
		channel->environment = preload_environment(environ, shim, reader->key, error);
	return channel->environment != NULL;
}

struct heap_channel *heap_channel_create(const char *program,
					 const struct record_settings *settings,
					 struct error *error)
{
	struct heap_channel *channel = xcalloc(1, sizeof *channel);
	channel->collector = (struct collector){(uint64_t)settings->heap_interval_bytes,
						.follows_children = settings->children};
	if (program && !prepare_launch(channel, program, error))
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
