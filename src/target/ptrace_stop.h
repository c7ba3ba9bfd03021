/* A thread that stands in a ptrace stop. */
#pragma once

#include "target/arch.h"

#include <signal.h>

enum stop_kind {
	STOP_INTERRUPT, /* sprof's own, or the kernel's notice of a SIGCONT */
	STOP_SIGNAL,
	STOP_JOB,  /* its whole process is stopping */
	STOP_CALL, /* at the entry or the exit of a call, while it is followed */
};

struct stop {
	pid_t tid;
	enum stop_kind kind;
	int signal;	    /* one that the thread was about to take, or 0 */
	bool is_asked;	    /* for a sample */
	int64_t since_nsec; /* the earliest that it is taken to have stopped */
	bool late;	    /* it had to wait for a CPU, or to leave the kernel */
	bool readable;	    /* false if it is dying, or of another architecture */
	struct user_regs_struct raw;
	struct registers registers; /* these two stay as they were found */
	struct system_call call;
};

/* `info` is what waitid gave. */
void stop_read(struct stop *stop, const siginfo_t *info);
/* Gives `raw` to the thread. Returns false if it was killed meanwhile. */
bool stop_write_registers(struct stop *stop);
/* The signals that wait for any thread of the process, as a mask. Only the first few are seen. */
uint64_t stop_shared_signals(const struct stop *stop);
