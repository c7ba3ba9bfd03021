/* A stream is a sink that queues one window's events, and steps its reader when they run out. */
#include "lib/event.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "stream/reader.h"

#include <fcntl.h>
#include <string.h>

struct sprof_stream {
	struct sink sink;
	struct reader *reader;
	int fd;
	char *name;
	struct warnings warnings;
	event_list events;
	size_t next_event;
	enum read_status status;
	struct error error;
};

static struct sprof_stream *as_stream(struct sink *sink)
{
	return CONTAINER_OF(sink, struct sprof_stream, sink);
}

static void pass_warning(void *context, const char *message)
{
	const struct sprof_stream *stream = context;
	if (stream->warnings.warn)
		stream->warnings.warn(stream->warnings.context, message);
}

static bool queue_window(struct sink *sink, const struct run *run, const struct window *window,
			 struct error *error)
{
	(void)error;
	add_window_events(&as_stream(sink)->events, run, window);
	return true;
}

static bool pass_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			struct error *error)
{
	(void)run;
	(void)error;
	struct sprof_stream *stream = as_stream(sink);
	AUTO_FREE char *message =
		xasprintf("%s: while recording: %s", stream->name, notice->message);
	pass_warning(stream, message);
	return true;
}

static bool refuse_run_without_stacks(struct sink *sink, const struct run *run, struct error *error)
{
	return run->frame_totals.count == 0 ||
	       error_set(error,
			 "%s: the stream holds no stacks, only totals by frame; "
			 "read it with sprof report",
			 as_stream(sink)->name);
}

/* Takes over the descriptor. */
static struct sprof_stream *stream_create(int fd, const char *name)
{
	static const struct sink_ops ops = {
		.window = queue_window, .notice = pass_notice, .end = refuse_run_without_stacks};
	if (fd < 0)
		return NULL;
	struct sprof_stream *stream = xcalloc(1, sizeof *stream);
	*stream =
		(struct sprof_stream){{&ops}, .fd = fd, .name = xstrdup(name), .status = READ_MORE};
	stream->reader = reader_create(fd, stream->name, &stream->sink,
				       (struct warnings){pass_warning, stream});
	return stream;
}

struct sprof_stream *sprof_open(const char *path)
{
	if (strcmp(path, "-") == 0)
		return sprof_open_fd(STDIN_FILENO, "standard input");
	return stream_create(open(path, O_RDONLY | O_CLOEXEC), path);
}

struct sprof_stream *sprof_open_fd(int fd, const char *name)
{
	return stream_create(fcntl(fd, F_DUPFD_CLOEXEC, 0), name ? name : "stream");
}

void sprof_close(struct sprof_stream *stream)
{
	if (!stream)
		return;
	reader_destroy(stream->reader);
	close(stream->fd);
	array_deinit(&stream->events);
	free(stream->name);
	free(stream);
}

void sprof_on_warning(struct sprof_stream *stream,
		      void (*handler)(void *context, const char *message), void *context)
{
	stream->warnings = (struct warnings){handler, context};
}

const struct sprof_event *sprof_next(struct sprof_stream *stream, unsigned kinds)
{
	for (;;) {
		while (stream->next_event < stream->events.count) {
			const struct sprof_event *event =
				&stream->events.items[stream->next_event++];
			if (event->kind & kinds)
				return event;
		}
		if (stream->status != READ_MORE)
			return NULL;
		stream->events.count = stream->next_event = 0;
		stream->status = reader_step(stream->reader, &stream->error);
	}
}

const char *sprof_error(const struct sprof_stream *stream)
{
	return stream->status == READ_FAILED ? stream->error.message : NULL;
}
