#include "runtime/thread_record.h"

#include "runtime/words.h"

#if defined(__x86_64__)
enum { GLIBC_TID_AT = 720, MUSL_TID_AT = 48 };
#elif defined(__aarch64__)
enum { GLIBC_TID_AT = 208, MUSL_TID_AT = 32 };
#endif

enum { TID_LIMIT = 1 << 22 };

pid_t tid_in_thread_record(const struct memory *memory, uint64_t pthread)
{
	pid_t tid = (pid_t)read_uint32(memory, pthread + GLIBC_TID_AT);
	return tid > 0 && tid <= TID_LIMIT ? tid
					   : (pid_t)read_uint32(memory, pthread + MUSL_TID_AT);
}
