#include "runtime/thread_record.h"

#include "runtime/words.h"

pid_t tid_in_thread_record(const struct memory *memory, uint64_t pthread)
{
	pid_t tid = (pid_t)read_uint32(memory, pthread + GLIBC_TID_AT);
	return may_be_tid(tid) ? tid : (pid_t)read_uint32(memory, pthread + MUSL_TID_AT);
}
