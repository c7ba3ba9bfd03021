/* Decides when the sample buffer is cut into windows and runs, and hands those to the writer. */
#pragma once

#include "record/settings.h"
#include "record/source/sampler.h"
#include "record/writer/writer_thread.h"

struct windows {
	struct sampler *sampler;
	struct writer_thread *writer;
	const struct record_settings *settings;
	int64_t preview_due_nsec;
	int64_t window_due_nsec;
	int64_t rotation_due_nsec;
	int64_t trim_due_nsec;
	bool sweep_is_due;
};

/* Once the sampler's clock has started. */
void windows_init(struct windows *windows, struct sampler *sampler, struct writer_thread *writer,
		  const struct record_settings *settings);

int64_t windows_due(const struct windows *windows);
/*
 * While the writer thread is behind, the window grows instead. This also renews the allowance, and
 * lets go of the images that no process maps.
 */
void windows_cut_if_due(struct windows *windows);
/*
 * Has new frames symbolized ahead of their window, because a container's debug files and a JIT's
 * map can be reached only while the process lives.
 */
void windows_send_preview(struct windows *windows);
