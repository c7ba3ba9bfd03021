#include "unwind/module.h"

#include "base/clock.h"
#include "base/macros.h"

#include <string.h>
#include <sys/stat.h>

enum { HEADER_BYTES = 1024, COMPARED_CODE_BYTES = 64 };

struct module_identity module_identity_of(const struct stat *status)
{
	uint64_t changed = (uint64_t)nsec_from_timespec(status->st_mtim);
	return (struct module_identity){status->st_dev, status->st_ino, status->st_size, changed,
					0};
}

void module_release(struct module *module)
{
	if (module)
		module->users--;
}

void module_search_deinit(struct module_search *search)
{
	mapping_list_deinit(&search->files);
}

const struct mapping_list *module_search_files(struct module_search *search)
{
	if (search->files.mappings.count == 0)
		search->source->list(search->source, search->tid, MAPPINGS_OF_FILES,
				     &search->files);
	return &search->files;
}

/* Segments may share a page of the file, so the offset alone does not tell which one is mapped. */
bool module_bias(const struct module *module, const struct mapping *mapping, uint64_t *bias)
{
	const Elf64_Phdr *segments;
	size_t count = image_segments(module->image, &segments);
	uint64_t mapped_end = mapping->offset + (mapping->end - mapping->start);
	uint64_t shift = 0, most_shared = 0;
	for (size_t i = 0; i < count; i++) {
		const Elf64_Phdr *segment = &segments[i];
		uint64_t from = MAX(segment->p_offset, mapping->offset);
		uint64_t to = MIN(segment->p_offset + segment->p_filesz, mapped_end);
		if (is_code_segment(segment) && to > from && to - from > most_shared) {
			most_shared = to - from;
			shift = segment->p_vaddr - segment->p_offset;
		}
	}
	*bias = mapping->start - mapping->offset - shift;
	return most_shared > 0;
}

bool module_code_is_in(const struct module *module, uint64_t bias, const struct mapping *mapping,
		       const struct memory *memory)
{
	const Elf64_Phdr *segment;
	for (size_t left = image_segments(module->image, &segment); left > 0; left--, segment++) {
		uint64_t start = MAX(bias + segment->p_vaddr, mapping->start);
		uint64_t end = MIN(bias + segment->p_vaddr + segment->p_filesz, mapping->end);
		size_t size;
		const uint8_t *own = image_bytes_at(module->image, start - bias, &size);
		if (!is_code_segment(segment) || start >= end || !own)
			continue;
		static const uint8_t empty[COMPARED_CODE_BYTES];
		uint8_t loaded[COMPARED_CODE_BYTES];
		size = MIN(MIN(size, end - start), sizeof loaded);
		return memory_read(memory, start, loaded, size) &&
		       (memcmp(own, loaded, size) == 0 || memcmp(empty, loaded, size) == 0);
	}
	return false;
}

bool module_is_at_its_path(const struct module *module)
{
	struct stat status;
	if (stat(image_path(module->image), &status) != 0)
		return false;
	struct module_identity identity = module_identity_of(&status);
	return memcmp(&identity, &module->identity, sizeof identity) == 0;
}

bool module_header_differs(const struct module *module, uint64_t bias, const struct memory *memory)
{
	const Elf64_Phdr *segment;
	for (size_t left = image_segments(module->image, &segment); left > 0; left--, segment++) {
		if (segment->p_type != PT_LOAD || segment->p_offset != 0)
			continue;
		uint8_t loaded[HEADER_BYTES];
		size_t size;
		const uint8_t *own = image_bytes_at(module->image, segment->p_vaddr, &size);
		size = own ? MIN(size, sizeof loaded) : 0;
		return own && memory_read(memory, bias + segment->p_vaddr, loaded, size) &&
		       memcmp(own, loaded, size) != 0;
	}
	return false;
}
