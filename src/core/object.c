#include "core/object.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "image/paths.h"
#include "unwind/loaded_elf.h"

#include <fcntl.h>
#include <sys/stat.h>

#define DELETED_MARK " (deleted)"

/* What all images that are rebuilt from the core may take. */
enum { MOST_COPIED_BYTES = 512 << 20 };

/* The search for one object. */
struct object_lookup {
	struct core_object *object;
	struct object_search *search;
	char *refusal; /* why the first file that exists was not taken, or NULL */
	bool is_not_elf;
};

struct core_object *core_object_create(const char *name)
{
	struct core_object *object = xcalloc(1, sizeof *object);
	object->is_deleted = ends_with(name, DELETED_MARK);
	object->path =
		xstrndup(name, strlen(name) - (object->is_deleted ? strlen(DELETED_MARK) : 0));
	return object;
}

void core_object_destroy(struct core_object *object)
{
	image_release(object->image);
	image_release(object->header);
	array_deinit(&object->mappings);
	free(object->path);
	free(object);
}

/* Returns false, as a failed try does. */
static bool refuse(struct object_lookup *lookup, const char *path, const char *why,
		   const char *detail)
{
	bool is_own = strcmp(path, lookup->object->path) == 0;
	lookup->refusal =
		lookup->refusal
			?: xasprintf("%s %s%s", is_own ? "the file there" : path, why, detail);
	return false;
}

static bool is_newer_than_core(int fd, const struct core_file *core)
{
	struct stat status;
	return fstat(fd, &status) == 0 &&
	       nsec_from_timespec(status.st_mtim) > core->written_unix_nsec;
}

/* Without a build id, a file that the user has not pointed to must show no sign of a change. */
static bool judge(struct object_lookup *lookup, struct image *file, int fd, const char *path,
		  bool is_given)
{
	const struct core_object *object = lookup->object;
	const struct core_file *core = lookup->search->core;
	lookup->is_not_elf |= !image_elf(file);
	if (!image_elf(file))
		return refuse(lookup, path, "is not a 64-bit ELF file", "");
	enum build_match match = object->header ? build_match_header(file, object->header)
						: build_match_layout(file, core, &object->mappings);
	if (match == BUILD_RELAID)
		return refuse(lookup, path, "has that id but not the code as it was mapped",
			      " (it is a debug file, cut short or patched)");
	if (match == BUILD_OTHER)
		return refuse(lookup, path,
			      image_build_id(file) ? "is another build, " : "is another build",
			      image_build_id(file) ?: "");
	if (match == BUILD_SAME || is_given)
		return true;
	if (object->is_deleted || is_newer_than_core(fd, core))
		return refuse(lookup, path, "has been replaced since", "");
	return true;
}

/* The image is known by `name`, which is also where its debug files are looked for. */
static bool try_descriptor(struct object_lookup *lookup, int fd, const char *path, const char *name,
			   bool is_given)
{
	struct image *file = image_from_file(fd, 0, name, 0);
	lookup->object->is_found = judge(lookup, file, fd, path, is_given);
	if (lookup->object->is_found)
		lookup->object->image = file;
	else
		image_release(file);
	return lookup->object->is_found;
}

static bool try_path(struct object_lookup *lookup, const char *path, const char *name,
		     bool is_given)
{
	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path, 0);
	if (fd < 0)
		return access(path, F_OK) == 0 &&
		       refuse(lookup, path, "is not a readable file", "");
	return try_descriptor(lookup, fd, path, name, is_given);
}

static bool try_debuginfod(struct object_lookup *lookup)
{
	const struct core_object *object = lookup->object;
	struct debuginfod *debuginfod = lookup->search->places.debuginfod;
	const char *id = object->header ? image_build_id(object->header) : NULL;
	AUTO_CLOSE int fd = debuginfod && id && object->has_code
				    ? debuginfod_fetch_executable(debuginfod, id)
				    : -1;
	return fd >= 0 &&
	       try_descriptor(lookup, fd, "the file from debuginfod", object->path, false);
}

static bool try_under(struct object_lookup *lookup, const char *folder, const char *path)
{
	AUTO_FREE char *joined = xasprintf("%s/%s", folder, path + (*path == '/'));
	return try_path(lookup, joined, lookup->object->path, true);
}

static bool try_places(struct object_lookup *lookup)
{
	const struct core_object *object = lookup->object;
	struct core_places places = lookup->search->places;
	if (object->is_program && places.program) {
		AUTO_FREE char *absolute = realpath(places.program, NULL);
		if (try_path(lookup, places.program, absolute ?: places.program, true))
			return true;
		diagnostics_notice(lookup->search->diagnostics, "core_other_program",
				   "--exe is not used, since it is not the core's %s: %s",
				   object->path, lookup->refusal ?: "it is gone");
		free(TAKE(lookup->refusal));
	}
	if (places.sysroot && (try_under(lookup, places.sysroot, object->path) ||
			       try_under(lookup, places.sysroot, basename(object->path))))
		return true;
	/* With a sysroot, this machine's own files need the proof of a build id. */
	bool has_id = object->header && image_build_id(object->header);
	return ((has_id || !places.sysroot) &&
		try_path(lookup, object->path, object->path, false)) ||
	       try_debuginfod(lookup);
}

struct held_memory {
	struct memory memory;
	const segment_list *segments;
	bool *fell_short;
};

static struct bytes held_bytes_at(const struct memory *memory, uint64_t address)
{
	const struct held_memory *held = CONTAINER_OF(memory, const struct held_memory, memory);
	struct bytes bytes = segments_bytes_at(held->segments, address);
	*held->fell_short |= bytes.size == 0;
	return bytes;
}

static size_t read_held(const struct memory *memory, const struct memory_range *ranges,
			size_t count)
{
	return segments_read(memory, ranges, count, held_bytes_at);
}

static uint64_t constant_extent(const struct image *header)
{
	uint64_t extent = 0;
	const Elf64_Phdr *segment;
	for (size_t left = image_segments(header, &segment); left > 0; left--, segment++)
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
			extent = MAX(extent, MIN(segment->p_offset, MOST_COPIED_BYTES) +
						     MIN(segment->p_filesz, MOST_COPIED_BYTES));
	return extent;
}

static bool is_held_whole(const struct core_object *object, const struct core_file *core)
{
	array_for_each (mapping, &object->mappings) {
		const struct core_segment *segment =
			segments_find(&core->segments, (*mapping)->start);
		if (build_has_code_in(object->header, *mapping, core->page_size))
			return segment && segment->held.size == segment->end - segment->start;
	}
	return false;
}

/* gcore saves all of a deleted file, and a wide coredump_filter all of every file. */
static struct image *rebuild_from_core(const struct core_object *object,
				       struct object_search *search)
{
	if (!object->header || !is_held_whole(object, search->core))
		return NULL;
	search->copied_bytes += constant_extent(object->header);
	if (search->copied_bytes > MOST_COPIED_BYTES)
		return NULL;
	bool fell_short = false;
	struct held_memory held = {{read_held}, &search->core->segments, &fell_short};
	size_t size;
	AUTO_FREE void *bytes = loaded_elf_read(&held.memory, object->header_address, &size);
	return bytes && !fell_short ? image_from_bytes(TAKE(bytes), size, object->path, 0) : NULL;
}

static void report_missing(const struct object_lookup *lookup, bool is_in_core)
{
	const struct core_object *object = lookup->object;
	const char *id = object->header ? image_build_id(object->header) : NULL;
	diagnostics_notice_again(
		lookup->search->diagnostics, "core_file_missing", "%s (%s%s) %s%s%s; %s; %s%s",
		object->path,
		id		 ? "build id "
		: object->header ? "no build id"
				 : "build id not in the core",
		id ?: "", object->is_deleted ? "was deleted" : "is missing",
		lookup->refusal ? ": " : "", lookup->refusal ?: "",
		is_in_core ? "the core's copy has only its exported names" : "stacks may end in it",
		object->is_program ? "give that build with --exe FILE"
				   : "give a folder that has that build with --sysroot DIR",
		id && !lookup->search->places.debuginfod ? ", or use --debuginfod" : "");
}

/* Memfds and shared anonymous memory show as deleted files, and a core holds them. */
static bool is_generated(const struct core_object *object, const struct core_file *core)
{
	if (!object->is_deleted || object->header)
		return false;
	array_for_each (mapping, &object->mappings) {
		const struct core_segment *segment =
			segments_find(&core->segments, (*mapping)->start);
		if (segment && segment->flags & PF_X)
			return segment->dumped_size > 0;
	}
	return true;
}

void core_object_find(struct core_object *object, struct object_search *search)
{
	struct object_lookup lookup = {.object = object, .search = search};
	if (is_generated(object, search->core))
		return;
	/* A first page that is not ELF proves that nothing is lacking. */
	bool may_be_elf = object->header || !object->header_address;
	if (!(may_be_elf && try_places(&lookup)) && (object->has_code || object->is_program)) {
		object->image = rebuild_from_core(object, search);
		if (object->header || (may_be_elf && !lookup.is_not_elf))
			report_missing(&lookup, object->image != NULL);
		if (!object->image)
			object->image = object->header ? image_retain(object->header)
						       : image_from_header(NULL, 0, object->path);
	}
	if (object->image && search->places.sysroot)
		image_set_root(object->image, search->places.sysroot);
	free(lookup.refusal);
}
