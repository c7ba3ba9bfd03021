/* Looks at the pages of sampled faults, to find how many bytes each has made resident. */
#pragma once

#include "record/source/fault_samples.h"
#include "target/pagemap.h"

struct page_reader {
	const struct process *process;
	struct fd_budget *budget;
	int fd; /* -1 until it is needed */
};

/* It opens again when it is next used, as it must after an exec. */
void page_reader_close(struct page_reader *reader);
enum page_state page_reader_state(struct page_reader *reader, uint64_t address);

struct touched_page {
	struct raw_charge charge; /* its stack is not held, and it may have no bytes */
	uint64_t address;
	uint64_t faults;
	int64_t time_nsec;
	enum page_state state;
	bool is_huge;
};

typedef ARRAY(struct touched_page) touched_page_list;

/* What a reading of the level has shown. */
struct level_evidence {
	uint64_t anonymous_rise;
	uint64_t file_rise; /* with shared memory */
	uint64_t unexplained_bytes;
	int64_t time_nsec;
	bool has_lost_samples;
};

/* In time order. It leaves the touches whose faults may still be under way. */
touched_page_list touched_pages_take(touch_list *touches, struct page_reader *reader,
				     const struct level_evidence *evidence);
