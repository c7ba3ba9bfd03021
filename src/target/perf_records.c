#include "target/perf_records.h"

#include "target/arch.h"
#include "target/kernel.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

struct perf_event_attr perf_clock_event(const struct perf_contents *contents, int64_t period_nsec)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = (uint64_t)period_nsec,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER |
			       (contents->has_kernel_frames ? PERF_SAMPLE_CALLCHAIN : 0),
		.sample_regs_user = arch_perf_register_mask,
		.sample_stack_user = contents->stack_bytes,
		.sample_id_all = true,
		.exclude_kernel = !contents->sees_kernel,
		.exclude_hv = true,
		.exclude_callchain_user = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

size_t perf_sample_bytes(const struct perf_contents *contents)
{
	size_t kernel_bytes =
		contents->has_kernel_frames ? PERF_MAX_STACK_DEPTH * sizeof(uint64_t) : 0;
	return MIN(PERF_SAMPLE_HEAD_BYTES + contents->stack_bytes + kernel_bytes, UINT16_MAX);
}

bool perf_records_init(struct perf_records *records, int fd, size_t bytes)
{
	/* One page for control, and a power of two for the records. */
	size_t page_size = (size_t)getpagesize(), size = page_size;
	while (size < bytes)
		size *= 2;
	*records = (struct perf_records){.map = kernel_map_perf_ring(fd, page_size + size),
					 .map_size = page_size + size};
	/* perf_mmap says EPERM when the user has locked too much. */
	if (!records->map && errno == EPERM)
		errno = ENOMEM;
	return records->map != NULL;
}

void perf_records_deinit(struct perf_records *records)
{
	if (records->map)
		munmap(records->map, records->map_size);
	*records = (struct perf_records){0};
}

uint64_t perf_records_head(const struct perf_records *records)
{
	return __atomic_load_n(&records->map->data_head, __ATOMIC_ACQUIRE);
}

bool perf_records_are_full(const struct perf_records *records, const struct perf_contents *contents)
{
	uint64_t free_bytes =
		records->map->data_size - (perf_records_head(records) - records->tail);
	return free_bytes <= perf_sample_bytes(contents);
}

int64_t perf_records_span_nsec(const struct perf_records *records,
			       const struct perf_contents *contents, int64_t period_nsec)
{
	/* Half of the ring is left for a late reader. */
	return (int64_t)(records->map->data_size / perf_sample_bytes(contents) / 2) * period_nsec;
}

static char *data_of(const struct perf_records *records)
{
	return (char *)records->map + records->map->data_offset;
}

uint64_t perf_take_word(const struct perf_records *records, uint64_t *position)
{
	uint64_t word;
	memcpy(&word, data_of(records) + (*position & (records->map->data_size - 1)), sizeof word);
	*position += sizeof word;
	return word;
}

void perf_take_pair(const struct perf_records *records, uint64_t *position, uint32_t pair[2])
{
	memcpy(pair, &(uint64_t){perf_take_word(records, position)}, sizeof(uint64_t));
}

bool perf_record_at(const struct perf_records *records, uint64_t position,
		    struct perf_record *record)
{
	if (position == perf_records_head(records))
		return false;
	record->body = position;
	uint64_t header = perf_take_word(records, &record->body);
	memcpy(&record->header, &header, sizeof header);
	record->end = position + record->header.size;
	return true;
}

void perf_records_release(struct perf_records *records)
{
	__atomic_store_n(&records->map->data_tail, records->tail, __ATOMIC_RELEASE);
}

bool perf_records_next(struct perf_records *records, struct perf_record *record)
{
	perf_records_release(records);
	if (!perf_record_at(records, records->tail, record))
		return false;
	records->tail = record->end;
	return true;
}

int64_t perf_record_time(const struct perf_records *records, const struct perf_record *record)
{
	return (int64_t)perf_take_word(records, &(uint64_t){record->end - sizeof(uint64_t)});
}

/* The count follows the event's id. */
uint64_t perf_record_lost(const struct perf_records *records, const struct perf_record *record)
{
	return perf_take_word(records, &(uint64_t){record->body + sizeof(uint64_t)});
}

static void locate_stack(const struct perf_records *records, uint64_t position, size_t size,
			 struct perf_sample *sample)
{
	char *data = data_of(records);
	size_t offset = position % records->map->data_size;
	size_t before_end = MIN(size, records->map->data_size - offset);
	uint64_t sp = sample->registers.values[REGISTER_SP];
	sample->stack[0] = (struct memory_range){sp, data + offset, before_end};
	sample->stack[1] = (struct memory_range){sp + before_end, data, size - before_end};
}

static void take_kernel_stack(const struct perf_records *records, uint64_t *position,
			      struct perf_sample *sample)
{
	for (uint64_t left = perf_take_word(records, position); left > 0; left--) {
		uint64_t address = perf_take_word(records, position);
		if (address < PERF_CONTEXT_MAX && sample->kernel_depth < PERF_MAX_STACK_DEPTH)
			sample->kernel[sample->kernel_depth++] = address;
	}
}

/*
 * The body is: pid and tid, time, any address and id, any kernel stack, ABI, registers, room for
 * the stack, the stack, and how much of that is filled (perf_output_sample).
 */
void perf_decode_sample(const struct perf_records *records, const struct perf_contents *contents,
			const struct perf_record *record, struct perf_sample *sample)
{
	uint64_t at = record->body;
	uint32_t ids[2];
	memset(sample, 0, offsetof(struct perf_sample, kernel));
	perf_take_pair(records, &at, ids);
	sample->pid = (pid_t)ids[0];
	sample->tid = (pid_t)ids[1];
	sample->time_nsec = (int64_t)perf_take_word(records, &at);
	if (contents->is_of_faults) {
		sample->address = perf_take_word(records, &at);
		sample->event_id = perf_take_word(records, &at);
	}
	if (contents->has_kernel_frames)
		take_kernel_stack(records, &at, sample);
	if (perf_take_word(records, &at) != PERF_SAMPLE_REGS_ABI_64)
		return;
	uint64_t registers[CHAR_BIT * sizeof arch_perf_register_mask];
	for (int i = 0, count = __builtin_popcountll(arch_perf_register_mask); i < count; i++)
		registers[i] = perf_take_word(records, &at);
	arch_decode_perf_registers(registers, &sample->registers);
	uint64_t room = perf_take_word(records, &at);
	if (room > 0)
		locate_stack(records, at, perf_take_word(records, &(uint64_t){at + room}), sample);
}

bool perf_sample_is_still_live(const struct perf_sample *sample)
{
	enum { COMPARED_STACK_BYTES = 2048 };
	struct process_memory process = process_memory_of(sample->tid);
	const struct memory_range *parts = sample->stack;
	char live[COMPARED_STACK_BYTES];
	size_t size = MIN(sizeof live, perf_sample_stack_bytes(sample));
	size_t first = MIN(size, parts[0].size);
	return memory_read(&process.memory, parts[0].address, live, size) &&
	       memcmp(live, parts[0].buffer, first) == 0 &&
	       memcmp(live + first, parts[1].buffer, size - first) == 0;
}
