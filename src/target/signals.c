#include "target/signals.h"

#include "base/cleanup.h"
#include "target/procfs.h"

struct signal_state signal_state_read(pid_t tid)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", tid);
	if (!status)
		return (struct signal_state){0};
	uint64_t by_default = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) |
			      signal_bit(SIGWINCH);
	uint64_t caught = procfs_status_mask(status, "SigCgt");
	uint64_t ignored = procfs_status_mask(status, "SigIgn") | (by_default & ~caught);
	uint64_t pending =
		procfs_status_mask(status, "SigPnd") | procfs_status_mask(status, "ShdPnd");
	uint64_t blocked = procfs_status_mask(status, "SigBlk");
	return (struct signal_state){pending & ~blocked, ignored & ~blocked, caught};
}
