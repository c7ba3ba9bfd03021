/* Turns a core file into a run with one sample of each thread, as a live dump makes. */
#pragma once

#include "core/object.h"
#include "model/sink.h"
#include "record/stack/frame_kind.h"

struct core_request {
	const char *path; /* for the run's header */
	struct core_places places;
	enum frame_kind frames;
	bool locals;
	bool debuginfod;
	bool keeps_times;
	int64_t interval_usec; /* what each sample counts as */
	const struct label *labels;
	size_t label_count;
};

/* Finishes the sink. Returns false if that fails; what the core lacks comes as notices. */
bool core_snapshot(const struct core_file *core, const struct core_request *request,
		   struct sink *sink, struct error *error);
