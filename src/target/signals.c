#include "target/signals.h"

#include "base/cleanup.h"
#include "target/procfs.h"

static uint64_t mask_in(const char *status, const char *key)
{
	const char *text = procfs_status_text(status, key);
	return text ? strtoull(text, NULL, 16) : 0;
}

struct signal_state signal_state_read(pid_t tid)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", tid);
	if (!status)
		return (struct signal_state){0};
	uint64_t by_default = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) |
			      signal_bit(SIGWINCH);
	uint64_t caught = mask_in(status, "SigCgt");
	uint64_t ignored = mask_in(status, "SigIgn") | (by_default & ~caught);
	uint64_t pending = mask_in(status, "SigPnd") | mask_in(status, "ShdPnd");
	uint64_t blocked = mask_in(status, "SigBlk");
	return (struct signal_state){pending & ~blocked, ignored & ~blocked, caught};
}
