#include "runtime/perl/perl.h"

#include "base/alloc.h"
#include "base/text.h"
#include "runtime/perl/reader.h"
#include "runtime/unsupported.h"

#include <stdio.h>

struct perl_process {
	struct perl_reader reader;
	bool is_refused;
};

static void *probe(struct image *image)
{
	struct perl_build *build = xcalloc(1, sizeof *build);
	perl_build_probe(build, image);
	return build;
}

static enum attach_result refuse(const struct runtime *runtime, const struct perl_build *build,
				 const char *remark)
{
	char found[64] = "a version of Perl that sprof does not recognise", known[64];
	if (build->revision)
		snprintf(found, sizeof found, "Perl %d.%d%s", build->revision, build->version,
			 remark);
	snprintf(known, sizeof known, "the usual builds of releases 5.%d to 5.%d",
		 PERL_OLDEST_VERSION, PERL_NEWEST_VERSION);
	return report_unsupported(runtime, "perl_unsupported", found, known);
}

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	const struct perl_build *build = probed;
	if (!build->is_supported)
		return refuse(runtime, build, "");
	struct perl_process *process = xcalloc(1, sizeof *process);
	perl_reader_init(&process->reader, runtime, build);
	runtime->state = process;
	return ATTACH_DONE;
}

static bool has_started(struct runtime *runtime)
{
	struct perl_process *process = runtime->state;
	struct perl_reader *reader = &process->reader;
	if (process->is_refused)
		return false;
	enum perl_readiness readiness = perl_interpreter_find(
		&reader->threads.first, (struct perl_memory){runtime->memory, reader->build},
		runtime->image, runtime->bias);
	process->is_refused = readiness == PERL_UNKNOWN_LAYOUT;
	if (process->is_refused)
		refuse(runtime, reader->build, " with an unknown layout");
	return readiness == PERL_STARTED;
}

static void detach(struct runtime *runtime)
{
	struct perl_process *process = runtime->state;
	perl_reader_deinit(&process->reader);
	free(process);
}

static enum copy_result copy(struct runtime *runtime, pid_t tid, bool held)
{
	struct perl_process *process = runtime->state;
	enum copy_result result = perl_reader_copy(&process->reader, tid, held);
	diagnostics_count(runtime->diagnostics, STAT_RUNTIME_REJECTED, result == COPY_TORN);
	return result;
}

static bool decode(struct runtime *runtime, struct frame_list *frames)
{
	struct perl_process *process = runtime->state;
	bool whole = perl_reader_decode(&process->reader, frames);
	diagnostics_count(runtime->diagnostics, STAT_RUNTIME_REJECTED, !whole);
	return whole;
}

static bool is_evaluation_loop(const char *function)
{
	return starts_with(function, "Perl_runops_");
}

/* An eval in a sub that C has called starts another loop, in S_docatch, which is none of these. */
static bool starts_frames(const char *function)
{
	static const char *const prefixes[] = {"Perl_call_sv", "Perl_eval_sv", "Perl_amagic_call"};
	return starts_with_any(function, prefixes, COUNT_OF(prefixes));
}

/* The functions of other ops, such as Perl_pp_sort, say what the time goes into. */
static bool is_dispatch(const char *function)
{
	static const char *const prefixes[] = {
		"Perl_pp_entersub", "Perl_rpp_invoke_xs", "Perl_call_method",
		"Perl_call_pv",	    "Perl_call_argv",	  "Perl_call_list",
		"S_docatch",	    "S_sortcv",		  "S_run_body",
	};
	return is_evaluation_loop(function) || starts_frames(function) ||
	       starts_with_any(function, prefixes, COUNT_OF(prefixes));
}

const struct runtime_ops perl_ops = {
	.language = "perl",
	.symbol = "Perl_runops_standard",
	.probe = probe,
	.attach = attach,
	.has_started = has_started,
	.detach = detach,
	.copy = copy,
	.decode = decode,
	.is_dispatch = is_dispatch,
	.is_evaluation_loop = is_evaluation_loop,
	.marks_entries = true,
	.starts_frames = starts_frames,
};
