#include "target/reported_mappings.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/live_mappings.h"

#include <string.h>
#include <sys/auxv.h>

struct reported_mappings {
	struct mapping_source source;
	struct mapping_source *live;
	pid_t ancestor;
	struct mapping_list code;
	struct memory memory;
	pid_t memory_tid;
};

static struct reported_mappings *as_reported(const struct mapping_source *source)
{
	return CONTAINER_OF(source, struct reported_mappings, source);
}

static bool list_mappings(struct mapping_source *source, pid_t tid, enum mapping_filter filter,
			  struct mapping_list *list)
{
	struct reported_mappings *reported = as_reported(source);
	if (filter != MAPPINGS_OF_CODE)
		return reported->live->list(reported->live, tid, filter, list);
	array_for_each (mapping, &reported->code.mappings)
		mapping_list_add(list, *mapping);
	return true;
}

/* The list is never out of date. */
static bool query_mappings(struct mapping_source *source, pid_t tid, struct mapping_query *queries,
			   size_t count)
{
	(void)source, (void)tid, (void)queries, (void)count;
	return false;
}

static int64_t read_code_size(struct mapping_source *source, pid_t tid)
{
	(void)source, (void)tid;
	return 0;
}

static bool thread_has_ended(struct mapping_source *source, pid_t tid)
{
	(void)source, (void)tid;
	return false;
}

static int locate_file(struct mapping_source *source, pid_t tid, const struct mapping *mapping,
		       struct stat *status)
{
	struct mapping_source *live = as_reported(source)->live;
	int fd = live->locate_file(live, tid, mapping, status);
	return fd >= 0 ? fd
		       : live->locate_file(live, as_reported(source)->ancestor, mapping, status);
}

static int open_file(struct mapping_source *source, int located)
{
	struct mapping_source *live = as_reported(source)->live;
	return live->open_file(live, located);
}

/* Every 64-bit process has the same vDSO, so sprof's own stands in. */
static size_t read_range(const struct reported_mappings *reported, struct memory_range range)
{
	struct process_memory process = process_memory_of(reported->memory_tid);
	array_for_each (mapping, &reported->code.mappings) {
		if (range.address >= mapping->start && range.address < mapping->end &&
		    strcmp(mapping->name, "[vdso]") == 0) {
			process = process_memory_of(getpid());
			range.address += getauxval(AT_SYSINFO_EHDR) - mapping->start;
			break;
		}
	}
	return memory_read_some(&process.memory, range.address, range.buffer, range.size);
}

static size_t read_memory(const struct memory *memory, const struct memory_range *ranges,
			  size_t count)
{
	size_t total = 0;
	for (const struct memory_range *range = ranges; range < ranges + count; range++) {
		size_t size =
			read_range(CONTAINER_OF(memory, struct reported_mappings, memory), *range);
		total += size;
		if (size < range->size)
			break;
	}
	return total;
}

static const struct memory *memory_through(struct mapping_source *source, pid_t tid)
{
	as_reported(source)->memory_tid = tid;
	return &as_reported(source)->memory;
}

static void destroy(struct mapping_source *source)
{
	struct reported_mappings *reported = as_reported(source);
	reported->live->destroy(reported->live);
	mapping_list_deinit(&reported->code);
	free(reported);
}

struct mapping_source *reported_mappings_create(pid_t pid, pid_t ancestor)
{
	struct reported_mappings *reported = xcalloc(1, sizeof *reported);
	reported->live = live_mappings_create(pid);
	reported->ancestor = ancestor;
	reported->memory.read = read_memory;
	reported->source = (struct mapping_source){
		.pid = pid,
		.list = list_mappings,
		.query = query_mappings,
		.code_size = read_code_size,
		.thread_has_ended = thread_has_ended,
		.locate_file = locate_file,
		.open_file = open_file,
		.memory = memory_through,
		.read_owner = reported->live->read_owner,
		.destroy = destroy,
	};
	return &reported->source;
}

struct mapping_source *reported_mappings_copy(const struct mapping_source *source, pid_t pid)
{
	struct mapping_source *copy = reported_mappings_create(pid, as_reported(source)->ancestor);
	array_for_each (mapping, &as_reported(source)->code.mappings)
		mapping_list_add(&as_reported(copy)->code, *mapping);
	return copy;
}

bool reported_mappings_read(struct mapping_source *source, pid_t tid)
{
	struct reported_mappings *reported = as_reported(source);
	return reported->live->list(reported->live, tid, MAPPINGS_OF_CODE, &reported->code);
}

void reported_mappings_add(struct mapping_source *source, struct mapping mapping)
{
	struct mapping_list *code = &as_reported(source)->code;
	AUTO(mapping_list_deinit) struct mapping_list merged = {0};
	for (size_t i = 0; i < code->mappings.count; i++) {
		struct mapping below = code->mappings.items[i];
		below.end = MIN(below.end, mapping.start);
		if (below.start < below.end)
			mapping_list_add(&merged, below);
	}
	mapping_list_add(&merged, mapping);
	for (size_t i = 0; i < code->mappings.count; i++) {
		struct mapping above = code->mappings.items[i];
		uint64_t cut = MAX(above.start, mapping.end) - above.start;
		above.start += cut;
		above.offset += cut;
		if (above.start < above.end)
			mapping_list_add(&merged, above);
	}
	SWAP(*code, merged);
}
