/* The text of `waits_on` for a file, a socket, a child or a file's lock. */
#pragma once

#include "target/socket_names.h"
#include "target/waiting_call.h"

/* The caller keeps one for each process and sets the first two members. The rest starts as zeros.
 */
struct waiting_process {
	pid_t pid;
	pid_t only_child; /* or 0; needed only where wait_needs_only_child says so */

	bool was_checked; /* the rest is set */
	bool lends_sockets;
	bool has_own_pids; /* it is in another pid namespace */
};

struct wait_name {
	char *text;    /* new, or NULL */
	bool is_final; /* if not, a later reading may tell more */
};

/* Whether a wait for a child leaves open which, or gives its pid in another namespace. */
bool wait_needs_only_child(const struct waited_object *object, struct waiting_process *process);

struct wait_name wait_name_of(const struct waited_object *object, struct waiting_process *process,
			      pid_t tid, struct socket_names *sockets);
