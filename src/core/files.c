#include "core/files.h"

#include "base/alloc.h"
#include "base/cleanup.h"

/* Each image takes a few of sprof's own mappings, of which it may have 65,530. */
enum { MOST_IMAGES = 4096, HEADER_BYTES = 4096, MOST_NAMED = 5, LARGEST_GAP = 4 << 20 };

struct core_object *core_files_object(const struct core_files *files, const struct mapping *mapping)
{
	return files->by_mapping.items[mapping - files->core->notes.files.mappings.items];
}

/* gcore lists no segment for a mapping that it leaves out, and so no permissions. */
bool core_files_is_code(const struct core_files *files, const struct mapping *mapping)
{
	const struct core_segment *segment = segments_find(&files->core->segments, mapping->start);
	if (segment)
		return segment->flags & PF_X;
	const struct core_object *object = core_files_object(files, mapping);
	const struct image *image = object->header ?: object->image;
	return image && build_has_code_in(image, mapping, files->core->page_size);
}

static struct bytes first_page_at(const struct core_file *core, const struct mapping *mapping)
{
	struct bytes page =
		bytes_slice(segments_bytes_at(&core->segments, mapping->start), 0, HEADER_BYTES);
	return mapping->offset == 0 && page.size == HEADER_BYTES ? page : (struct bytes){0};
}

static bool is_elf(struct bytes page)
{
	return page.size > 0 && memcmp(page.data, ELFMAG, SELFMAG) == 0;
}

/*
 * Servers move their text to anonymous memory, for huge pages. Without -z separate-code the header
 * goes with it, and lies just below the file's first mapping.
 */
static const struct core_segment *moved_text_below(const struct core_file *core,
						   const struct mapping *mapping)
{
	const struct core_segment *above = segments_from(&core->segments, mapping->start);
	if (mapping->offset == 0 || !above || above == core->segments.items)
		return NULL;
	const struct core_segment *text = above - 1;
	if (mapping->start - text->end > LARGEST_GAP || !(text->flags & PF_X) ||
	    text->start == core_notes_auxv(&core->notes, AT_SYSINFO_EHDR) ||
	    core_notes_file_at(&core->notes, text->start))
		return NULL;
	return text->held.size >= HEADER_BYTES && is_elf(text->held) ? text : NULL;
}

/* A plugin that is loaded again after each build leaves several deleted files of one name. */
static bool is_other_build(const struct core_object *object, struct bytes page)
{
	if (!object->header || !is_elf(page))
		return false;
	struct image *other = image_from_header(page.data, page.size, object->path);
	bool differs =
		strcmp(image_build_id(other) ?: "", image_build_id(object->header) ?: "") != 0;
	image_release(other);
	return differs;
}

/* Returns how many ELF files were beyond the limit. */
static size_t group_mappings(struct core_files *files)
{
	const struct core_file *core = files->core;
	uint64_t program_headers = core_notes_auxv(&core->notes, AT_PHDR);
	const struct mapping *entry =
		core_notes_file_at(&core->notes, core_notes_auxv(&core->notes, AT_ENTRY));
	AUTO(map_deinit) struct map latest = {0};
	size_t headers = 0;
	array_for_each (mapping, &core->notes.files.mappings) {
		struct bytes page = first_page_at(core, mapping);
		struct core_object *object = map_get(&latest, mapping->inode);
		if (!object || is_other_build(object, page)) {
			object = core_object_create(mapping->name);
			array_push(&files->objects, object);
			map_put(&latest, mapping->inode, object);
		}
		const struct core_segment *moved =
			object->mappings.count ? NULL : moved_text_below(core, mapping);
		if (moved)
			page = bytes_slice(moved->held, 0, HEADER_BYTES);
		if (page.size > 0 && !object->header_address) {
			object->header_address = moved ? moved->start : mapping->start;
			if (is_elf(page) && headers++ < MOST_IMAGES)
				object->header =
					image_from_header(page.data, page.size, object->path);
		}
		array_push(&object->mappings, mapping);
		array_push(&files->by_mapping, object);
		object->is_program |= mapping == entry ||
				      (object->header_address &&
				       program_headers - object->header_address < HEADER_BYTES);
		object->has_code |= core_files_is_code(files, mapping);
	}
	return headers - MIN(headers, MOST_IMAGES);
}

/* Of a mapping that gcore has left out, only the file can tell whether it is code. */
static bool may_have_code(const struct core_object *object, const struct core_file *core)
{
	return object->has_code || object->header ||
	       (!object->header_address && object->mappings.count > 1 &&
		!segments_find(&core->segments, object->mappings.items[0]->start));
}

static void report_unchecked(const struct core_files *files, struct diagnostics *diagnostics)
{
	AUTO_FREE char *names = xstrdup("");
	size_t count = 0;
	array_for_each (object, &files->objects) {
		if (!(*object)->is_found || (*object)->header || count++ >= MOST_NAMED)
			continue;
		AUTO_FREE char *before = names;
		names = xasprintf("%s%s%s", before, *before ? ", " : "", basename((*object)->path));
	}
	AUTO_FREE char *rest = xasprintf(" and %zu more", count - MIN(count, MOST_NAMED));
	if (count > 0)
		diagnostics_notice(
			diagnostics, "core_files_unchecked",
			"the core lacks the build id of %s%s, so only the layout was "
			"checked; if those have changed since, their frames are wrong: give "
			"the old ones with --exe or --sysroot",
			names, count > MOST_NAMED ? rest : "");
}

void core_files_init(struct core_files *files, const struct core_file *core,
		     struct core_places places, struct diagnostics *diagnostics)
{
	*files = (struct core_files){.core = core};
	struct object_search search = {core, places, diagnostics, 0};
	size_t passed_over = group_mappings(files), searches = 0;
	array_for_each (object, &files->objects)
		if (may_have_code(*object, core) && searches++ < MOST_IMAGES)
			core_object_find(*object, &search);
	report_unchecked(files, diagnostics);
	if (passed_over > 0 || searches > MOST_IMAGES)
		diagnostics_notice(
			diagnostics, "core_too_many_files",
			"the core names over %d libraries, and the rest are not read; use gdb",
			MOST_IMAGES);
	if (core->notes.files.mappings.count == 0)
		diagnostics_notice(
			diagnostics, "core_without_files",
			"the core does not list its files, so no code has a name; if it is "
			"whole, raise the sysctl kernel.core_file_note_size_limit and make "
			"it again");
}

void core_files_deinit(struct core_files *files)
{
	array_for_each (object, &files->objects)
		core_object_destroy(*object);
	array_deinit(&files->objects);
	array_deinit(&files->by_mapping);
}
