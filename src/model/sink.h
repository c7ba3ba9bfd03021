/*
 * Where runs go. The recorder and the stream reader both feed this interface, so a format is
 * written once and serves a live run and a file alike.
 *
 * For each run: begin, any number of window and notice, end. Runs may interleave; a run keeps
 * its address from begin to end and is gone after that. Then finish, once. After a call fails,
 * only destroy follows. Calls come from one thread at a time.
 */
#pragma once

#include "base/error.h"
#include "model/window.h"

/* Something the user should hear of; an `error` record in a stream. */
struct notice {
	const char *code; /* a stable word */
	const char *message;
	bool fatal;
};

struct sink;

/* Any of these but destroy may be NULL. */
struct sink_ops {
	bool (*begin)(struct sink *sink, const struct run *run, struct error *error);
	bool (*window)(struct sink *sink, const struct run *run, const struct window *window,
		       struct error *error);
	bool (*notice)(struct sink *sink, const struct run *run, const struct notice *notice,
		       struct error *error);
	bool (*end)(struct sink *sink, const struct run *run, struct error *error);
	bool (*finish)(struct sink *sink, struct error *error);
	void (*destroy)(struct sink *sink);
};

/* Embedded in each kind of sink. */
struct sink {
	const struct sink_ops *ops;
};

bool sink_begin(struct sink *sink, const struct run *run, struct error *error);
bool sink_window(struct sink *sink, const struct run *run, const struct window *window,
		 struct error *error);
bool sink_notice(struct sink *sink, const struct run *run, const struct notice *notice,
		 struct error *error);
bool sink_end(struct sink *sink, const struct run *run, struct error *error);
bool sink_finish(struct sink *sink, struct error *error);
/* Accepts NULL. */
void sink_destroy(struct sink *sink);

/* Feeds two sinks, and owns them. If either is NULL, returns the other. */
struct sink *sink_tee(struct sink *first, struct sink *second);
