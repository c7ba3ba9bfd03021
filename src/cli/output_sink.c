#include "cli/output_sink.h"

#include "analysis/filter.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/message.h"
#include "cli/quantity.h"
#include "export/names.h"
#include "export/text/number_format.h"
#include "stream/writer.h"

#include <sys/ioctl.h>

enum { NARROWEST_PAGE = 20, WIDEST_PAGE = 1000 };

struct delivery {
	struct sink sink;
	struct plan plan;
	unsigned flags;
	struct sink *inner;	 /* the profile, and whatever is written as windows arrive */
	struct profile *profile; /* within `inner` */
	struct output *output;	 /* NULL for jsonl, whose writer has its own */
};

static struct delivery *as_delivery(struct sink *sink)
{
	return CONTAINER_OF(sink, struct delivery, sink);
}

static bool delivery_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct delivery *delivery = as_delivery(sink);
	const struct plan *plan = &delivery->plan;
	if (plan->baseline && plan->baseline->mode != run->mode)
		return error_set(
			error,
			"cannot compare a %s run with a %s baseline; record both in one mode",
			mode_words[run->mode], mode_words[plan->baseline->mode]);
	if (!delivery->output && run->mode == MODE_HEAP && view_filters(&plan->view))
		return error_set(error,
				 "a heap stream cannot be cut and stay true; convert it whole, "
				 "and filter when you read it");
	if (!sink_begin(delivery->inner, run, error))
		return false;
	bool early = plan->format->stream && (delivery->flags & DELIVER_EARLY);
	return !early || output_publish(delivery->output, error);
}

static bool delivery_window(struct sink *sink, const struct run *run, const struct window *window,
			    struct error *error)
{
	struct delivery *delivery = as_delivery(sink);
	return sink_window(delivery->inner, run, window, error) &&
	       (!delivery->plan.format->stream || output_flush(delivery->output, error));
}

static bool delivery_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			    struct error *error)
{
	struct delivery *delivery = as_delivery(sink);
	return sink_notice(delivery->inner, run, notice, error);
}

static bool delivery_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct delivery *delivery = as_delivery(sink);
	const struct format *format = delivery->plan.format;
	if (run->frame_totals.count && !format->without_stacks)
		return error_set(error,
				 "cannot write %s: the stream holds no stacks, only totals for "
				 "each frame; sprof report shows those",
				 format->name);
	return sink_end(delivery->inner, run, error);
}

static void say_why_empty(const struct profile *profile)
{
	const struct view *view = &profile->view;
	const char *noun = what_is_counted(profile);
	if (view->from_usec > 0 && view->from_usec >= profile->end_usec)
		say("nothing matches: the recording ends at %s, before --from",
		    as_instant(profile->end_usec).text);
	else if (view->thread && !table_count(&profile->threads))
		say("nothing matches: no %s in a thread with the name or tid %s%s; sprof report "
		    "lists the threads",
		    noun, view->thread,
		    view_has_range(view) || view->state != ANY_STATE ? " and the other filters"
								     : "");
	else if (view_filters(view))
		say("nothing matches: no %s within these filters", noun);
	else if (profile->mode == MODE_HEAP && view->metric != METRIC_RSS)
		say("the profile is empty: no %s; a smaller --heap-interval sees smaller heaps",
		    noun);
	else if (profile->mode != MODE_WALL && view->metric == METRIC_SAMPLES)
		say("the profile is empty: no samples; --mode wall also sees threads that wait");
	else
		say("the profile is empty: no %s", noun);
}

static void say_caveats(const struct delivery *delivery)
{
	const struct profile *profile = delivery->profile;
	if (!(delivery->flags & DELIVER_RECORDING))
		array_for_each (notice, &profile->notices)
			say("noted while recording: %s", profile_string(profile, *notice));
	if (!profile_total(profile) && (delivery->output || view_filters(&profile->view)))
		say_why_empty(profile);
	if (profile->range_rounded)
		say("the range was rounded to windows, %s to %s; record with --raw for exact times",
		    as_instant(profile->start_usec).text, as_instant(profile->end_usec).text);
	if (profile->view.metric == METRIC_LIVE && profile->view.from_usec > 0)
		say("--metric live counts all that is unfreed at the end of the range, even from "
		    "before --from");
	if (profile->intervals_differ && delivery->plan.format->counts_intervals &&
	    !profile_counts_bytes(profile))
		say("the runs' intervals differ, so they are merged by time: one sample stands for "
		    "%s",
		    as_time((uint64_t)profile->interval_usec).text);
}

/* Measured last of all, since the terminal may have been resized during a recording. */
static int page_width(void)
{
	struct winsize size;
	int64_t columns = 0;
	const char *given = getenv("COLUMNS");
	if (!(given && parse_count(given, &columns) && columns) &&
	    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
		columns = size.ws_col;
	return columns ? (int)MAX(MIN(columns, WIDEST_PAGE), NARROWEST_PAGE) : 0;
}

static bool write_document(const struct delivery *delivery, struct error *error)
{
	const struct plan *plan = &delivery->plan;
	struct document document = {delivery->profile, plan->baseline, plan->report, say};
	if (!plan->path) {
		document.report.width = page_width();
		show_status(NULL);
	}
	return plan->format->write(output_file(delivery->output), &document, error) &&
	       output_commit(delivery->output, error);
}

static bool delivery_finish(struct sink *sink, struct error *error)
{
	struct delivery *delivery = as_delivery(sink);
	if (!sink_finish(delivery->inner, error) ||
	    (delivery->output && !write_document(delivery, error)))
		return false;
	say_caveats(delivery);
	return true;
}

static void delivery_destroy(struct sink *sink)
{
	struct delivery *delivery = as_delivery(sink);
	sink_destroy(delivery->inner);
	output_destroy(delivery->output);
	free(delivery);
}

struct sink *delivery_open(const struct plan *plan, unsigned flags, struct error *error)
{
	static const struct sink_ops ops = {delivery_begin, delivery_window, delivery_notice,
					    delivery_end,   delivery_finish, delivery_destroy};
	const struct format *format = plan->format;
	struct output *output =
		output_open(plan->path,
			    (format->gzipped ? OUTPUT_GZIP : 0) |
				    (flags & DELIVER_NEW_NAME ? OUTPUT_NEW_NAME : 0),
			    error);
	if (!output)
		return NULL;
	if (!format->write && (flags & DELIVER_RECORDING))
		return writer_create(output, flags & DELIVER_EARLY);

	struct sink *stream = NULL;
	if (!format->write)
		stream = sink_narrowed(writer_create(TAKE(output), false), &plan->view);
	else if (format->stream)
		stream = sink_narrowed(format->stream(output_file(output), &plan->view),
				       &plan->view);

	struct profile *profile = profile_create(&plan->view, plan_keep(plan));
	struct delivery *delivery = xcalloc(1, sizeof *delivery);
	*delivery = (struct delivery){
		{&ops}, *plan, flags, sink_tee(profile_sink(profile), stream), profile, output};
	return &delivery->sink;
}
