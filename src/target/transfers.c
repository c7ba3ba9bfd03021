#include "target/transfers.h"

#include "base/macros.h"
#include "target/descriptors.h"
#include "target/kernel.h"
#include "target/memory.h"
#include "target/old_headers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
	LARGEST_TRANSFER = 0x7ffff000, /* the kernel's MAX_RW_COUNT */
	SMALLEST_BLOCK = 64,	       /* after which an endless device looks for signals */
	STACK_ALIGNMENT = 16,
};

/* How a call names its data. Any address is the second argument. */
enum layout {
	LAYOUT_COUNT, /* no address has to move */
	LAYOUT_BUFFER,
	LAYOUT_VECTOR,
	LAYOUT_MESSAGE,
	LAYOUT_MESSAGES,
};

enum operation { GETRANDOM, READ, WRITE, SEND, RECEIVE, SENDFILE, COPY, SPLICE, SUBMIT };

struct transfer {
	long number;
	enum operation operation;
	enum layout layout;
	unsigned count_argument;
	unsigned flags_argument; /* 0 if it has none */
};

static const struct transfer transfers[] = {
	{SYS_getrandom, GETRANDOM, LAYOUT_COUNT, 1, 0},
	{SYS_read, READ, LAYOUT_BUFFER, 2, 0},
	{SYS_pread64, READ, LAYOUT_BUFFER, 2, 0},
	{SYS_readv, READ, LAYOUT_VECTOR, 2, 0},
	{SYS_preadv, READ, LAYOUT_VECTOR, 2, 0},
	{SYS_preadv2, READ, LAYOUT_VECTOR, 2, 5},
	{SYS_write, WRITE, LAYOUT_BUFFER, 2, 0},
	{SYS_pwrite64, WRITE, LAYOUT_BUFFER, 2, 0},
	{SYS_writev, WRITE, LAYOUT_VECTOR, 2, 0},
	{SYS_pwritev, WRITE, LAYOUT_VECTOR, 2, 0},
	{SYS_pwritev2, WRITE, LAYOUT_VECTOR, 2, 5},
	{SYS_sendto, SEND, LAYOUT_BUFFER, 2, 3},
	{SYS_sendmsg, SEND, LAYOUT_MESSAGE, 0, 2},
	{SYS_sendmmsg, SEND, LAYOUT_MESSAGES, 2, 3},
	{SYS_recvfrom, RECEIVE, LAYOUT_BUFFER, 2, 3},
	{SYS_recvmsg, RECEIVE, LAYOUT_MESSAGE, 0, 2},
	{SYS_recvmmsg, RECEIVE, LAYOUT_MESSAGES, 2, 3},
	{SYS_sendfile, SENDFILE, LAYOUT_COUNT, 3, 0},
	{SYS_copy_file_range, COPY, LAYOUT_COUNT, 4, 0},
	{SYS_splice, SPLICE, LAYOUT_COUNT, 4, 5},
	{SYS_io_uring_enter, SUBMIT, LAYOUT_COUNT, 1, 3},
};

/* Returns NULL for any other call. */
static const struct transfer *transfer_of(const struct system_call *call)
{
	for (size_t i = 0; i < COUNT_OF(transfers); i++)
		if (transfers[i].number == call->number)
			return &transfers[i];
	return NULL;
}

static uint64_t flags_of(const struct system_call *call)
{
	unsigned argument = transfer_of(call)->flags_argument;
	return argument ? call->arguments[argument] : 0;
}

/* What cannot be read is zeros. */
static void read_target(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	struct process_memory process = process_memory_of(tid);
	if (!memory_read(&process.memory, address, buffer, size))
		memset(buffer, 0, size);
}

/* A copy of an array of struct iovec in the target. */
struct vector {
	uint64_t address;
	size_t count;
	struct iovec parts[IOV_MAX];
};

static void read_vector(pid_t tid, uint64_t address, uint64_t count, struct vector *vector)
{
	vector->address = address;
	vector->count = count <= IOV_MAX ? count : 0;
	read_target(tid, address, vector->parts, vector->count * sizeof *vector->parts);
}

static void read_parts(pid_t tid, const struct system_call *call, struct vector *vector)
{
	struct msghdr message = {.msg_iov = (struct iovec *)call->arguments[1],
				 .msg_iovlen = call->arguments[2]};
	if (transfer_of(call)->layout == LAYOUT_MESSAGE)
		read_target(tid, call->arguments[1], &message, sizeof message);
	read_vector(tid, (uint64_t)message.msg_iov, message.msg_iovlen, vector);
}

static uint64_t vector_size(const struct vector *vector)
{
	uint64_t size = 0;
	for (size_t i = 0; i < vector->count; i++)
		size += MIN(vector->parts[i].iov_len, (size_t)INT_MAX);
	return size;
}

static uint64_t whole_result(pid_t tid, const struct system_call *call)
{
	const struct transfer *transfer = transfer_of(call);
	uint64_t count = call->arguments[transfer->count_argument];
	if (transfer->layout == LAYOUT_MESSAGES)
		return transfer->operation == SEND ? MIN((unsigned)count, IOV_MAX)
						   : (unsigned)count;
	if (transfer->layout == LAYOUT_VECTOR || transfer->layout == LAYOUT_MESSAGE) {
		struct vector vector;
		read_parts(tid, call, &vector);
		count = vector_size(&vector);
	}
	return MIN(count, LARGEST_TRANSFER);
}

/* On a stream, sendmmsg counts a message of which it sent only a part. */
static bool ends_within_message(pid_t tid, const struct system_call *call)
{
	if (call->number != SYS_sendmmsg)
		return false;
	struct mmsghdr last;
	struct vector vector;
	read_target(tid, call->arguments[1] + (uint64_t)(call->result - 1) * sizeof last, &last,
		    sizeof last);
	read_vector(tid, (uint64_t)last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen, &vector);
	return last.msg_len < vector_size(&vector);
}

/* Whether its flags let it wait until it is whole. */
static bool waits_for_all(const struct system_call *call)
{
	const struct transfer *transfer = transfer_of(call);
	uint64_t flags = flags_of(call);
	switch (transfer->operation) {
	case WRITE:
		return !(flags & RWF_NOWAIT);
	case SEND:
		return !(flags & MSG_DONTWAIT);
	case RECEIVE:
		return !(flags & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_OOB | MSG_ERRQUEUE)) &&
		       (transfer->layout == LAYOUT_MESSAGES || flags & MSG_WAITALL);
	case SUBMIT:
		/* With a timeout, its caller is ready for an early return. */
		return call->arguments[2] > 0 && flags & RING_ENTER_GETEVENTS &&
		       !(flags & ~(uint64_t)(RING_ENTER_GETEVENTS | RING_ENTER_SQ_WAKEUP));
	default:
		return true;
	}
}

bool transfer_is_short(pid_t tid, const struct system_call *call)
{
	const struct transfer *transfer = call->result > 0 ? transfer_of(call) : NULL;
	if (!transfer || !waits_for_all(call) ||
	    (transfer->operation == READ && call->result % SMALLEST_BLOCK != 0))
		return false;
	/* io_uring_enter counts what it submitted, whether or not the wait that follows was cut. */
	if (transfer->operation == SUBMIT)
		return (uint64_t)call->result == whole_result(tid, call);
	return (uint64_t)call->result < whole_result(tid, call) || ends_within_message(tid, call);
}

static enum remedy remainder_if(bool was_cut)
{
	return was_cut ? REMEDY_REMAINDER : REMEDY_NONE;
}

/* Only a fatal signal ends a write to a file early (generic_perform_write). */
static enum remedy write_remedy(pid_t tid, uint64_t fd)
{
	switch (descriptor_kind(tid, fd)) {
	case DESCRIPTOR_ENDLESS:
		return REMEDY_REPEAT;
	case DESCRIPTOR_PIPE:
	case DESCRIPTOR_SOCKET:
	case DESCRIPTOR_TERMINAL:
		return remainder_if(descriptor_is_blocking(tid, fd));
	case DESCRIPTOR_DEVICE:
		/* A device may take each write for a record of its own. */
		return descriptor_is_blocking(tid, fd) ? REMEDY_UNKNOWN : REMEDY_NONE;
	default:
		return REMEDY_NONE;
	}
}

/* A second call would send a second urgent byte, or a second notice of completion. */
static enum remedy send_remedy(pid_t tid, const struct system_call *call)
{
	if (!descriptor_is_blocking(tid, call->arguments[0]))
		return REMEDY_NONE;
	return flags_of(call) & (MSG_OOB | MSG_ZEROCOPY) || ends_within_message(tid, call)
		       ? REMEDY_UNKNOWN
		       : REMEDY_REMAINDER;
}

/* recvmmsg writes back what is left of its timeout. */
static bool has_timed_out(pid_t tid, const struct system_call *call)
{
	struct timespec left = {.tv_sec = 1};
	if (call->arguments[4])
		read_target(tid, call->arguments[4], &left, sizeof left);
	return left.tv_sec == 0 && left.tv_nsec == 0;
}

static enum remedy receive_remedy(pid_t tid, const struct system_call *call)
{
	enum layout layout = transfer_of(call)->layout;
	if (!descriptor_is_blocking(tid, call->arguments[0]))
		return REMEDY_NONE;
	if (layout == LAYOUT_MESSAGES)
		return remainder_if(!has_timed_out(tid, call));
	if (!descriptor_is_stream_socket(tid, call->arguments[0]))
		return REMEDY_NONE;

	/* Ancillary data ends a receive. If none came, the size of its buffer has been erased. */
	struct msghdr message = {0};
	if (layout == LAYOUT_MESSAGE)
		read_target(tid, call->arguments[1], &message, sizeof message);
	if (message.msg_control)
		return message.msg_controllen > 0 ? REMEDY_NONE : REMEDY_UNKNOWN;
	return flags_of(call) & MSG_PEEK ? REMEDY_REPEAT : REMEDY_REMAINDER;
}

/* Between two descriptors, a call also ends when it has filled a pipe. */
static bool takes_all(pid_t tid, uint64_t fd)
{
	enum descriptor_kind kind = descriptor_kind(tid, fd);
	return kind == DESCRIPTOR_FILE ||
	       (kind != DESCRIPTOR_PIPE && descriptor_is_blocking(tid, fd));
}

static bool has_more(pid_t tid, uint64_t fd, uint64_t offset_address)
{
	enum descriptor_kind kind = descriptor_kind(tid, fd);
	return kind == DESCRIPTOR_ENDLESS ||
	       (kind == DESCRIPTOR_FILE && !descriptor_is_at_end(tid, fd, offset_address));
}

/* Any completion may be that of a timeout, which ends the wait by itself. */
static enum remedy submit_remedy(pid_t tid, uint64_t fd)
{
	int64_t completions = descriptor_ring_completions(tid, fd);
	return completions < 0 ? REMEDY_UNKNOWN : remainder_if(completions == 0);
}

enum remedy transfer_remedy(pid_t tid, const struct system_call *call)
{
	const uint64_t *argument = call->arguments;
	switch (transfer_of(call)->operation) {
	case GETRANDOM:
		return REMEDY_REPEAT;
	case READ:
		return descriptor_kind(tid, argument[0]) == DESCRIPTOR_ENDLESS ? REMEDY_REPEAT
									       : REMEDY_NONE;
	case WRITE:
		return write_remedy(tid, argument[0]);
	case SEND:
		return send_remedy(tid, call);
	case RECEIVE:
		return receive_remedy(tid, call);
	case SENDFILE:
		return remainder_if(takes_all(tid, argument[0]) &&
				    has_more(tid, argument[1], argument[2]));
	case COPY:
		return remainder_if(has_more(tid, argument[0], argument[1]));
	case SPLICE:
		return remainder_if(takes_all(tid, argument[2]));
	case SUBMIT:
		return submit_remedy(tid, argument[0]);
	}
	return REMEDY_NONE;
}

bool transfer_is_busy(pid_t tid, const struct system_call *call)
{
	const struct transfer *transfer = transfer_of(call);
	if (!transfer || transfer->operation == SUBMIT)
		return false;
	if (transfer->operation != READ)
		return transfer->operation != RECEIVE || waits_for_all(call);
	enum descriptor_kind kind = descriptor_kind(tid, call->arguments[0]);
	return kind == DESCRIPTOR_FILE || kind == DESCRIPTOR_ENDLESS;
}

/* The program's own vector and message stay as they are: other threads may be reading them. */
struct scratch {
	struct iovec part;
	struct msghdr message;
};

static bool write_scratch(pid_t tid, uint64_t address, const struct scratch *scratch)
{
	void *words[sizeof *scratch / sizeof(void *)];
	memcpy(words, scratch, sizeof words);
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (kernel_ptrace(PTRACE_POKEDATA, tid, (long)(address + i * sizeof *words),
				  words[i]) != 0)
			return false;
	return true;
}

/* The rest of a part that was begun goes first, in a call of its own. */
static bool plan_parts(pid_t tid, const struct system_call *call, uint64_t scratch_end,
		       struct system_call *next)
{
	struct vector vector;
	read_parts(tid, call, &vector);
	uint64_t offset = (uint64_t)call->result;
	size_t first = 0;
	while (first < vector.count && offset >= vector.parts[first].iov_len)
		offset -= vector.parts[first++].iov_len;
	if (first == vector.count)
		return false;

	uint64_t address = (scratch_end - sizeof(struct scratch)) & -(uint64_t)STACK_ALIGNMENT;
	struct scratch scratch = {.message = {.msg_iov = (struct iovec *)vector.address + first,
					      .msg_iovlen = vector.count - first}};
	if (offset > 0 || vector_size(&vector) > LARGEST_TRANSFER) {
		const struct iovec *part = &vector.parts[first];
		next->result = (int64_t)MIN((uint64_t)next->result, part->iov_len - offset);
		scratch.part =
			(struct iovec){(char *)part->iov_base + offset, (size_t)next->result};
		scratch.message = (struct msghdr){.msg_iov = (void *)address, .msg_iovlen = 1};
	}
	if (transfer_of(call)->layout == LAYOUT_MESSAGE) {
		next->arguments[1] = address + offsetof(struct scratch, message);
	} else {
		next->arguments[1] = (uint64_t)scratch.message.msg_iov;
		next->arguments[2] = scratch.message.msg_iovlen;
	}
	return write_scratch(tid, address, &scratch);
}

bool transfer_plan_remainder(pid_t tid, const struct system_call *call, uint64_t scratch_end,
			     struct system_call *next)
{
	const struct transfer *transfer = transfer_of(call);
	*next = *call;
	next->result = (int64_t)whole_result(tid, call) - call->result;
	/* The socket is connected by now. And a splice must not wait for its pipe a second time. */
	if (transfer->operation == SEND)
		next->arguments[transfer->flags_argument] &= ~(uint64_t)MSG_FASTOPEN;
	if (transfer->operation == SPLICE)
		next->arguments[transfer->flags_argument] |= SPLICE_F_NONBLOCK;

	if (transfer->layout == LAYOUT_VECTOR || transfer->layout == LAYOUT_MESSAGE)
		return plan_parts(tid, call, scratch_end, next);
	if (transfer->layout == LAYOUT_BUFFER)
		next->arguments[1] += (uint64_t)call->result;
	if (transfer->layout == LAYOUT_MESSAGES)
		next->arguments[1] += (uint64_t)call->result * sizeof(struct mmsghdr);
	next->arguments[transfer->count_argument] = (uint64_t)next->result;
	return true;
}

/* Of these, only a pipe raises its signal after a part has been written (pipe_write). */
int transfer_extra_signal(pid_t tid, const struct system_call *call, int64_t result)
{
	uint64_t output = call->arguments[transfer_of(call)->operation == SPLICE ? 2 : 0];
	if (result == -EPIPE && descriptor_kind(tid, output) == DESCRIPTOR_SOCKET)
		return SIGPIPE;
	return result == -EFBIG ? SIGXFSZ : 0;
}
