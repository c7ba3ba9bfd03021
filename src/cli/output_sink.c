#include "cli/output_sink.h"

#include "analysis/filter.h"
#include "analysis/merge.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/message.h"
#include "cli/quantity.h"
#include "export/names.h"
#include "export/remarks.h"
#include "stream/writer.h"

#include <sys/ioctl.h>

enum { MIN_WIDTH = 20, MAX_WIDTH = 1000 };

struct output_sink {
	struct sink sink;
	struct output_options options;
	unsigned flags;
	struct sink *inner;	 /* the profile, and whatever is written as windows arrive */
	struct profile *profile; /* within `inner` */
	struct output *output;	 /* NULL for jsonl, whose writer has its own */
};

static struct output_sink *as_output_sink(struct sink *sink)
{
	return CONTAINER_OF(sink, struct output_sink, sink);
}

static bool output_sink_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct output_sink *self = as_output_sink(sink);
	const struct output_options *options = &self->options;
	if (!output_options_suits_mode(options, run->mode, error))
		return false;
	if (!self->output && run->mode == MODE_HEAP && view_filters(&options->view))
		return error_set(error,
				 "a heap stream cannot be cut and stay true; convert it whole, "
				 "and filter when you read it");
	if (!sink_begin(self->inner, run, error))
		return false;
	bool early = options->format->stream && (self->flags & SINK_PUBLISH_EARLY);
	return !early || output_publish(self->output, error);
}

static bool output_sink_window(struct sink *sink, const struct run *run,
			       const struct window *window, struct error *error)
{
	struct output_sink *self = as_output_sink(sink);
	return sink_window(self->inner, run, window, error) &&
	       (!self->options.format->stream || output_flush(self->output, error));
}

static bool output_sink_notice(struct sink *sink, const struct run *run,
			       const struct notice *notice, struct error *error)
{
	struct output_sink *self = as_output_sink(sink);
	return sink_notice(self->inner, run, notice, error);
}

static bool output_sink_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct output_sink *self = as_output_sink(sink);
	const struct format *format = self->options.format;
	if (run->frame_totals.count && !format->without_stacks)
		return error_set(error,
				 "cannot write %s: the stream holds no stacks, only totals for "
				 "each frame; sprof report shows those",
				 format->name);
	return sink_end(self->inner, run, error);
}

static void say_why_empty(const struct profile *profile)
{
	const struct view *view = &profile->view;
	const char *noun = what_is_counted(profile);
	if (view->from_usec > 0 && view->from_usec >= profile->end_usec)
		say("nothing matches: the recording ends at %s, before --from",
		    as_instant(profile->end_usec).text);
	else if (view->threads.count == 1 && !view->processes.count && !view_selects_stacks(view) &&
		 !table_count(&profile->threads))
		say("nothing matches: no %s in a thread with the name or tid %s%s; sprof report "
		    "lists the threads",
		    noun, view->threads.items[0],
		    view_has_range(view) || view->phases != ANY_PHASE ? " and the other filters"
								      : "");
	else if (view_filters(view))
		say("nothing matches: no %s within these filters", noun);
	else if (profile->mode == MODE_HEAP && view->metric != METRIC_RSS &&
		 !profile->notices.count)
		say("the profile is empty: no %s; a smaller --heap-interval sees smaller heaps",
		    noun);
	else if (profile->mode != MODE_WALL && view->metric == METRIC_SAMPLES)
		say("the profile is empty: no samples; --mode wall also sees threads that wait");
	else if (view->metric == METRIC_TASKS)
		say("the profile is empty: no asyncio task or goroutine was found; leave out "
		    "--metric tasks to see the threads");
	else
		say("the profile is empty: no %s", noun);
}

static bool has_only_markers(const struct catalog *catalog)
{
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++)
		if (catalog_frame(catalog, id)->language != LANGUAGE_MARKER)
			return false;
	return true;
}

/* The summary and the page say this themselves. */
static void say_resident_caveats(const struct profile *profile)
{
	AUTO(word_list_deinit) word_list remarks = resident_marker_remarks(profile);
	AUTO_FREE char *estimate = resident_estimate_remark(profile);
	if (estimate)
		say("%s", estimate);
	array_for_each (remark, &remarks)
		say("%s", *remark);
	const struct resident_totals *resident = &profile->resident;
	if (resident->in_spikes > profile_total(profile) / 100)
		say("%s of this growth was given back later; the summary shows what stayed",
		    as_bytes(resident->in_spikes).text);
	if (resident->given_back > profile_total(profile) / 100)
		say("%s more was touched and given back, and is left out; the summary shows where",
		    as_bytes(resident->given_back).text);
}

static void say_caveats(const struct output_sink *self)
{
	const struct profile *profile = self->profile;
	if (!(self->flags & SINK_LIVE))
		array_for_each (notice, &profile->notices)
			say("noted while recording: %s", profile_string(profile, *notice));
	if (!profile_total(profile) && (self->output || view_filters(&profile->view)))
		say_why_empty(profile);
	if (profile_total(profile) && view_hides_frames(&profile->view) &&
	    has_only_markers(&profile->catalog))
		say("no frame is left%s",
		    profile->view.mine ? ": all are the system's, a language's or an installed "
					 "package's; --show PATTERN picks frames by name or path"
				       : ": --show or --hide leaves out all of them");
	if (profile->range_rounded)
		say("the range was rounded to windows, %s to %s; %s",
		    as_instant(profile->start_usec).text, as_instant(profile->end_usec).text,
		    profile_counts_tasks(profile)
			    ? "record with a shorter --window for finer times of tasks"
			    : "record with --raw for exact times");
	if (profile->view.metric == METRIC_LIVE && profile->view.from_usec > 0)
		say("--metric live counts all that is unfreed at the end of the range, even from "
		    "before --from");
	if (profile->view.metric == METRIC_LEAKED && view_has_range(&profile->view) &&
	    profile->restated_out_of_order)
		say("--metric leaked is an estimate here: blocks of one size and stack lost their "
		    "order at a rotation, so some may count on the wrong side of --from or --to");
	if (profile->view.metric == METRIC_RSS && profile->resident.tracks_pages &&
	    !self->options.format->compares)
		say_resident_caveats(profile);
	if (profile->intervals_differ && self->options.format->counts_intervals &&
	    !profile_counts_bytes(profile))
		say("the runs' intervals differ, so they are merged by time: one sample stands for "
		    "%s",
		    as_time((uint64_t)profile->interval_usec).text);
}

/* Measured last of all, since the terminal may have been resized during a recording. */
static int terminal_width(void)
{
	struct winsize size;
	int64_t columns = 0;
	const char *given = getenv("COLUMNS");
	if (!(given && parse_count(given, &columns) && columns) &&
	    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
		columns = size.ws_col;
	return columns ? (int)MAX(MIN(columns, MAX_WIDTH), MIN_WIDTH) : 0;
}

static bool write_document(const struct output_sink *self, struct error *error)
{
	const struct output_options *options = &self->options;
	struct document document = {self->profile, options->baseline, options->report, say};
	if (!options->path) {
		document.report.width = terminal_width();
		show_status(NULL);
	}
	return options->format->write(output_file(self->output), &document, error) &&
	       output_commit(self->output, error);
}

/* To leak nothing of what was allocated is a result. */
static bool has_evidence(const struct profile *profile)
{
	return profile_total(profile) ||
	       (profile->view.metric == METRIC_RSS && profile->resident.touched) ||
	       (profile->view.metric == METRIC_LEAKED && profile->totals[METRIC_ALLOC].amount);
}

/* Fails where there is nothing to judge, so that a wrong filter cannot pass. */
static bool judge_growth(const struct output_sink *self, struct error *error)
{
	const struct report_options *report = &self->options.report;
	struct comparison comparison = {self->options.baseline, self->profile, report->rates};
	struct change change = compare_totals(&comparison, &EVERYTHING);
	if (!has_evidence(comparison.baseline) && !has_evidence(comparison.profile))
		return error_set(error,
				 "--fail-over has nothing to compare: both profiles are empty%s",
				 view_filters(&self->profile->view) ? "; check the filters" : "");
	double allowed = change_allowed(change, report->gate_percent);
	bool failed = *self->options.gate_failed = change_size(change) > allowed;
	AUTO_FREE char *total = change_remark(&comparison, change);
	say("%s --fail-over %g%%: %s", failed ? "failed" : "passed", report->gate_percent, total);
	if (!failed && change.before && change_size(change) > 0)
		say("with sampling noise, growth of up to %.1f%% passes; a longer recording lowers "
		    "that",
		    100 * allowed / change.before);
	AUTO_FREE char *lengths = length_remark(&comparison);
	if (lengths && self->options.path)
		say("%s", lengths);
	return true;
}

static bool output_sink_finish(struct sink *sink, struct error *error)
{
	struct output_sink *self = as_output_sink(sink);
	if (!sink_finish(self->inner, error))
		return false;
	if (self->options.report.rates && !self->profile->covered_usec)
		return error_set(error,
				 "the profile has no length, and so no rates; leave out --rates");
	bool written = !self->output || write_document(self, error);
	if (written)
		say_caveats(self);
	/* The verdict stands even if the reader of the report has left. */
	if (self->options.report.has_gate && (written || error->number == EPIPE))
		return judge_growth(self, error);
	return written;
}

static void output_sink_destroy(struct sink *sink)
{
	struct output_sink *self = as_output_sink(sink);
	sink_destroy(self->inner);
	output_destroy(self->output);
	free(self);
}

struct sink *output_sink_open(const struct output_options *options, unsigned flags,
			      struct error *error)
{
	static const struct sink_ops ops = {output_sink_begin,	output_sink_window,
					    output_sink_notice, output_sink_end,
					    output_sink_finish, output_sink_destroy};
	const struct format *format = options->format;
	struct output *output = output_open(options->path,
					    (format->gzipped ? OUTPUT_GZIP : 0) |
						    (flags & SINK_NEW_NAME ? OUTPUT_NEW_NAME : 0),
					    error);
	if (!output)
		return NULL;
	if (!format->write && (flags & SINK_LIVE))
		return writer_create(output, flags & SINK_PUBLISH_EARLY);

	struct sink *stream = NULL;
	if (!format->write)
		stream = sink_filtered(writer_create(TAKE(output), false), &options->view);
	else if (format->stream)
		stream = sink_filtered(format->stream(output_file(output), &options->view),
				       &options->view);

	struct profile *profile = profile_create(&options->view, output_options_keep(options));
	struct output_sink *self = xcalloc(1, sizeof *self);
	*self = (struct output_sink){
		{&ops}, *options, flags, sink_tee(profile_sink(profile), stream), profile, output};
	return &self->sink;
}
