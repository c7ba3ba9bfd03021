#include "core/source.h"

#include "base/alloc.h"

static struct bytes bytes_at(const struct memory *memory, uint64_t address)
{
	const struct core_files *files =
		CONTAINER_OF(memory, const struct core_memory, memory)->files;
	const struct core_segment *next = segments_from(&files->core->segments, address);
	bool is_listed = next && next->start <= address;
	if (is_listed && address - next->start < next->dumped_size)
		return bytes_from(next->held, address - next->start);

	const struct mapping *mapping = core_notes_file_at(&files->core->notes, address);
	const struct core_object *object = mapping ? core_files_object(files, mapping) : NULL;
	if (!object || !object->is_found || (is_listed && next->flags & PF_W))
		return (struct bytes){0};
	uint64_t end = next ? MIN(mapping->end, is_listed ? next->end : next->start) : mapping->end;
	return bytes_slice(
		build_constant_bytes(object->image, mapping->offset + (address - mapping->start)),
		0, end - address);
}

static size_t read_ranges(const struct memory *memory, const struct memory_range *ranges,
			  size_t count)
{
	return segments_read(memory, ranges, count, bytes_at);
}

struct core_memory core_memory_of(const struct core_files *files)
{
	return (struct core_memory){{read_ranges}, files};
}

struct core_source {
	struct mapping_source source;
	const struct core_memory *memory;
};

static const struct core_memory *memory_of(struct mapping_source *source)
{
	return CONTAINER_OF(source, struct core_source, source)->memory;
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct mapping *)a)->start, ((const struct mapping *)b)->start);
}

static bool list_mappings(struct mapping_source *source, pid_t tid, enum mapping_filter filter,
			  struct mapping_list *list)
{
	(void)tid;
	const struct core_files *files = memory_of(source)->files;
	const struct core_file *core = files->core;
	uint64_t vdso = core_notes_auxv(&core->notes, AT_SYSINFO_EHDR);
	AUTO_ARRAY ARRAY(struct mapping) all = {0};
	array_for_each (mapping, &core->notes.files.mappings)
		if (filter == MAPPINGS_OF_FILES || core_files_is_code(files, mapping))
			array_push(&all, *mapping);
	array_for_each (segment, &core->segments)
		if (filter == MAPPINGS_OF_CODE && segment->flags & PF_X &&
		    !core_notes_file_at(&core->notes, segment->start))
			array_push(&all, (struct mapping){.start = segment->start,
							  .end = segment->end,
							  .name = segment->start == vdso ? "[vdso]"
											 : ""});
	array_sort(&all, by_start);
	array_for_each (mapping, &all)
		mapping_list_add(list, *mapping);
	return true;
}

static struct image *image_of(struct mapping_source *source, const struct mapping *mapping)
{
	const struct core_files *files = memory_of(source)->files;
	const struct mapping *own = core_notes_file_at(&files->core->notes, mapping->start);
	return own ? core_files_object(files, own)->image : NULL;
}

/* Nothing changes, so there is nothing to confirm. */
static bool query(struct mapping_source *source, pid_t tid, struct mapping_query *queries,
		  size_t count)
{
	(void)source, (void)tid, (void)queries, (void)count;
	return false;
}

static int64_t code_size(struct mapping_source *source, pid_t tid)
{
	(void)source, (void)tid;
	return 0;
}

static bool thread_has_ended(struct mapping_source *source, pid_t tid)
{
	(void)source, (void)tid;
	return false;
}

static const struct memory *memory_for(struct mapping_source *source, pid_t tid)
{
	(void)tid;
	return &memory_of(source)->memory;
}

static void destroy(struct mapping_source *source)
{
	free(CONTAINER_OF(source, struct core_source, source));
}

/* It has no pid: by now that may be another process's. */
struct mapping_source *core_source_create(const struct core_memory *memory)
{
	struct core_source *own = xcalloc(1, sizeof *own);
	own->memory = memory;
	own->source = (struct mapping_source){.is_final = true,
					      .pac_mask = memory->files->core->notes.pac_mask,
					      .list = list_mappings,
					      .query = query,
					      .code_size = code_size,
					      .thread_has_ended = thread_has_ended,
					      .image = image_of,
					      .memory = memory_for,
					      .destroy = destroy};
	return &own->source;
}
