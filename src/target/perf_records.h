/* Reads the records of a mapped perf ring, as perf_event_open(2) lays them out. */
#pragma once

#include "target/memory.h"
#include "target/registers.h"

#include <linux/perf_event.h>

enum {
	PERF_MOST_STACK_BYTES = 63 * 1024, /* a record's size must fit in 16 bits */
	PERF_SAMPLE_HEAD_BYTES = 512,	   /* enough for all of a record but its stacks */
};

/* What each sample holds. */
struct perf_contents {
	uint32_t stack_bytes; /* a multiple of 8 */
	bool sees_kernel;     /* if not, time in the kernel yields no samples */
	bool has_kernel_frames;
	bool is_of_faults; /* so it has an address, and the id of its event */
};

/* A sampling event on a thread's CPU time. Any other record ends with its ids and time. */
struct perf_event_attr perf_clock_event(const struct perf_contents *contents, int64_t period_nsec);
size_t perf_sample_bytes(const struct perf_contents *contents);

struct perf_sample {
	pid_t pid;
	pid_t tid;
	uint64_t address;
	uint64_t event_id; /* of the event that was opened, even if the thread inherited it */
	int64_t time_nsec; /* by the monotonic clock */
	struct registers registers; /* none are known for a thread without user state */
	/* From the stack pointer up, split where the ring wraps. It holds until the record is
	 * freed. */
	struct memory_range stack[2];
	size_t kernel_depth;
	uint64_t kernel[PERF_MAX_STACK_DEPTH]; /* leaf first */
};

static inline size_t perf_sample_stack_bytes(const struct perf_sample *sample)
{
	return sample->stack[0].size + sample->stack[1].size;
}

/*
 * Whether the thread's innermost stack still equals the sample's. It may have run on for a moment,
 * and returned from the sampled function.
 */
bool perf_sample_is_still_live(const struct perf_sample *sample);

/* All zeros is closed. */
struct perf_records {
	struct perf_event_mmap_page *map;
	size_t map_size;
	uint64_t tail;
};

/* Positions are in the ring. */
struct perf_record {
	struct perf_event_header header;
	uint64_t body;
	uint64_t end;
};

/* `bytes` is rounded up to a power of two. Without locked memory to spare, errno is ENOMEM. */
bool perf_records_init(struct perf_records *records, int fd, size_t bytes);
void perf_records_deinit(struct perf_records *records);
/* The position after the latest record. */
uint64_t perf_records_head(const struct perf_records *records);
/* Whether another sample would be lost. */
bool perf_records_are_full(const struct perf_records *records,
			   const struct perf_contents *contents);
/* How long the ring may go unread. */
int64_t perf_records_span_nsec(const struct perf_records *records,
			       const struct perf_contents *contents, int64_t period_nsec);

/* Returns false if no record has been written there yet. */
bool perf_record_at(const struct perf_records *records, uint64_t position,
		    struct perf_record *record);
/* Gives all that was taken back to the kernel. */
void perf_records_release(struct perf_records *records);
/* Releases the previous record, and takes the next. */
bool perf_records_next(struct perf_records *records, struct perf_record *record);

/* Both move the position on. A record may wrap around the end of the ring, but a word does not. */
uint64_t perf_take_word(const struct perf_records *records, uint64_t *position);
void perf_take_pair(const struct perf_records *records, uint64_t *position, uint32_t pair[2]);
/* The time at the end of a record that is no sample. */
int64_t perf_record_time(const struct perf_records *records, const struct perf_record *record);
/* How many records a PERF_RECORD_LOST stands for. */
uint64_t perf_record_lost(const struct perf_records *records, const struct perf_record *record);
void perf_decode_sample(const struct perf_records *records, const struct perf_contents *contents,
			const struct perf_record *record, struct perf_sample *sample);
