/*
 * Gets the shim into a running program, and connects it to a channel. No thread is stopped: the
 * program itself does each step that needs a system call, when it next calls a hooked function.
 * Each write leaves it able to run on, in case sprof dies just then.
 */
#pragma once

#include "heap/attach/routes.h"
#include "heap/attach/shim_file.h"
#include "heap/collector.h"

enum attachment_progress {
	ATTACHMENT_PREPARED,	/* nothing has been written */
	ATTACHMENT_AWAITS_CALL, /* of a hooked function, which an idle program may never make */
	ATTACHMENT_UNDER_WAY,	/* a thread waits for the next attachment_advance */
	ATTACHMENT_CONNECTED,
};

struct heap_attachment {
	const struct shim_file *file;
	enum attachment_progress progress;
	struct writable_memory target;
	int lock_fd;
	struct library_list list;
	struct routes routes;
	uint64_t gate;
	struct gate_parameters parameters;
	uint32_t pid_namespace;
	uint64_t hooks;	  /* the address of the shim's table, once it is mapped */
	char *first_maps; /* as they were just before the shim started; for the caller to take */
	uint64_t attempt;
	unsigned failed_attempts;
	struct channel_reader *reader; /* once it is connected */
};

enum preparation { PREPARED, NOT_LOADED_YET, REFUSED };

/*
 * Only reads. `tid` is a live thread, here and below. Each error is a reason with a remedy, to
 * follow the process's name. The attachment must not move, and deinit must follow.
 */
enum preparation attachment_prepare(struct heap_attachment *attachment,
				    const struct shim_file *file, pid_t pid, pid_t tid,
				    struct error *error);
/* Does what can be done now, without waiting. Call it until the shim is connected. */
bool attachment_advance(struct heap_attachment *attachment, pid_t tid, struct collector *collector,
			struct error *error);
/* Leads every slot back to its original function. The gate and the shim stay. */
void attachment_deinit(struct heap_attachment *attachment);
