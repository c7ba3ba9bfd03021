#include "model/sink.h"

#include "base/alloc.h"

bool sink_begin(struct sink *sink, const struct run *run, struct error *error)
{
	return !sink->ops->begin || sink->ops->begin(sink, run, error);
}

bool sink_window(struct sink *sink, const struct run *run, const struct window *window,
		 struct error *error)
{
	return !sink->ops->window || sink->ops->window(sink, run, window, error);
}

bool sink_notice(struct sink *sink, const struct run *run, const struct notice *notice,
		 struct error *error)
{
	return !sink->ops->notice || sink->ops->notice(sink, run, notice, error);
}

bool sink_end(struct sink *sink, const struct run *run, struct error *error)
{
	return !sink->ops->end || sink->ops->end(sink, run, error);
}

bool sink_finish(struct sink *sink, struct error *error)
{
	return !sink->ops->finish || sink->ops->finish(sink, error);
}

void sink_destroy(struct sink *sink)
{
	if (sink)
		sink->ops->destroy(sink);
}

struct tee {
	struct sink sink;
	struct sink *first;
	struct sink *second;
};

static struct tee *as_tee(struct sink *sink)
{
	return CONTAINER_OF(sink, struct tee, sink);
}

static bool tee_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct tee *tee = as_tee(sink);
	return sink_begin(tee->first, run, error) && sink_begin(tee->second, run, error);
}

static bool tee_window(struct sink *sink, const struct run *run, const struct window *window,
		       struct error *error)
{
	struct tee *tee = as_tee(sink);
	return sink_window(tee->first, run, window, error) &&
	       sink_window(tee->second, run, window, error);
}

static bool tee_notice(struct sink *sink, const struct run *run, const struct notice *notice,
		       struct error *error)
{
	struct tee *tee = as_tee(sink);
	return sink_notice(tee->first, run, notice, error) &&
	       sink_notice(tee->second, run, notice, error);
}

static bool tee_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct tee *tee = as_tee(sink);
	return sink_end(tee->first, run, error) && sink_end(tee->second, run, error);
}

static bool tee_finish(struct sink *sink, struct error *error)
{
	struct tee *tee = as_tee(sink);
	return sink_finish(tee->first, error) && sink_finish(tee->second, error);
}

static void tee_destroy(struct sink *sink)
{
	struct tee *tee = as_tee(sink);
	sink_destroy(tee->first);
	sink_destroy(tee->second);
	free(tee);
}

struct sink *sink_tee(struct sink *first, struct sink *second)
{
	static const struct sink_ops ops = {tee_begin, tee_window, tee_notice,
					    tee_end,   tee_finish, tee_destroy};
	if (!first || !second)
		return first ? first : second;
	struct tee *tee = xcalloc(1, sizeof *tee);
	*tee = (struct tee){{&ops}, first, second};
	return &tee->sink;
}
