/* Works out why the kernel refuses sprof a process's memory, and what would lift that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { ID_REAL, ID_EFFECTIVE, ID_SAVED, ID_COUNT };

struct credentials {
	uid_t uids[ID_COUNT];
	gid_t gids[ID_COUNT];
	uint64_t permitted; /* capabilities, a bit each */
	uint64_t effective;
};

/* What the kernel looks at (generic_permission, __ptrace_may_access, yama_ptrace_access_check). */
struct denial {
	struct credentials own;
	struct credentials target;
	uid_t file_owner; /* of the target's files in /proc: root, unless it is dumpable */
	long yama_scope;
	bool is_descendant;
	bool is_outside_user_namespace;
};

struct denial denial_read(pid_t tid);
/* A new string: the cause, then the remedy. */
char *denial_explain(const struct denial *denial);

/* Whether Yama lets sprof read its own descendants and nothing else. */
bool denial_spares_only_descendants(void);
