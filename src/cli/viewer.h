/* Runs top's screen for a session: reads keys, draws, and leaves the screen for job control. */
#pragma once

#include "cli/child_terminal.h"
#include "cli/message_queue.h"
#include "cli/session.h"
#include "top/panel.h"
#include "top/screen.h"

struct viewer {
	struct session *session;
	struct screen *screen;
	struct child_terminal *child_terminal; /* NULL unless the target is launched */
	struct recent *recent;
	struct recent *other; /* of tasks while that is of threads, and the reverse; or NULL */
	struct message_queue messages;
	struct panel panel;
	bool is_up;
	int64_t refresh_due_nsec;
};

/* Attaches to a session that has not started. The session's sink must include viewer_sink. */
bool viewer_init(struct viewer *viewer, struct session *session, int terminal, struct error *error);
void viewer_deinit(struct viewer *viewer);
/* A new sink that feeds the screen. */
struct sink *viewer_sink(const struct viewer *viewer);

/* Returns with the terminal restored: true if the recording ended, false if the user quit. */
bool viewer_run(struct viewer *viewer);
/* Once the session has finished: prints the rest of the command's output, and the last list. */
void viewer_print_final_list(struct viewer *viewer);
