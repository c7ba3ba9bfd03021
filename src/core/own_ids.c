#include "core/own_ids.h"

#include "base/cleanup.h"
#include "runtime/thread_record.h"

/* From the thread pointer: where glibc's record may have the id, and where musl's record is. */
#if defined(__x86_64__)
enum { GLIBC_TID_FROM = 720, GLIBC_TID_TO = 720, MUSL_RECORD_AT = 0 };
#define THREAD_POINTER(thread) ((thread)->registers.fs_base)
#elif defined(__aarch64__)
enum { GLIBC_TID_FROM = -2560, GLIBC_TID_TO = -1024, MUSL_RECORD_AT = -200 };
#define THREAD_POINTER(thread) ((thread)->tls)
#endif

enum { ROBUST_FUTEX_OFFSET = -32 };

/* In glibc's record, whose size varies, the list of robust mutexes follows the id. */
struct glibc_ids {
	int32_t tid;
	uint64_t robust_previous;
	uint64_t robust_next;
	int64_t futex_offset;
};

/* Returns 0 if it is not found. */
static pid_t own_id_of(const struct core_thread *thread, const segment_list *segments)
{
	uint64_t pointer = THREAD_POINTER(thread);
	for (int at = GLIBC_TID_TO; at >= GLIBC_TID_FROM; at -= (int)sizeof(uint64_t)) {
		struct glibc_ids ids = BYTES_GET(
			struct glibc_ids, segments_bytes_at(segments, pointer + (uint64_t)at), 0);
		if (ids.futex_offset == ROBUST_FUTEX_OFFSET && ids.robust_previous &&
		    ids.robust_next)
			return ids.tid;
	}
	uint64_t address = pointer + (uint64_t)MUSL_RECORD_AT;
	struct bytes record = segments_bytes_at(segments, address);
	return BYTES_GET(uint64_t, record, 0) == address ? BYTES_GET(int32_t, record, MUSL_TID_AT)
							 : 0;
}

void adopt_own_ids(struct core_notes *notes, const segment_list *segments)
{
	AUTO(map_deinit) struct map by_own_id = {0};
	pid_t own_pid = 0;
	array_for_each (thread, &notes->threads) {
		pid_t tid = own_id_of(thread, segments);
		if (!may_be_tid(tid) || map_get(&by_own_id, (uint64_t)tid))
			return;
		map_put(&by_own_id, (uint64_t)tid, thread);
		if (thread->tid == notes->process.pr_pid)
			own_pid = tid;
	}
	if (!own_pid || own_pid == notes->process.pr_pid)
		return;
	map_for_each (slot, &by_own_id)
		((struct core_thread *)slot->value)->tid = (pid_t)slot->key;
	notes->outer_pid = notes->process.pr_pid;
	notes->process.pr_pid = own_pid;
	notes->process.pr_ppid = 0;
}
