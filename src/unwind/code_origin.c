#include "unwind/code_origin.h"

#include "unwind/loaded_elf.h"

enum { MAX_MAPPINGS_TRIED = 8 };

static bool is_same_file(const struct mapping *a, const struct mapping *b)
{
	return a && b && a->inode == b->inode && a->device == b->device;
}

static bool has_header_at(struct module_search *search, uint64_t address,
			  const struct mapping *code, struct code_origin *origin)
{
	origin->header_address = address;
	return loaded_elf_has_code_in(search->source->memory(search->source, search->tid), address,
				      code->start, code->end, &origin->bias);
}

/* The header starts one of the file's mappings, at or below the code. */
static bool find_header_in(struct module_search *search, const struct mapping *file,
			   const struct mapping *code, struct code_origin *origin)
{
	const struct mapping_list *files = module_search_files(search);
	unsigned tried = 0;
	for (size_t i = files->mappings.count; i-- > 0 && tried < MAX_MAPPINGS_TRIED;) {
		const struct mapping *mapping = &files->mappings.items[i];
		if (mapping->start > code->start || !is_same_file(mapping, file))
			continue;
		tried++;
		*origin = (struct code_origin){.file = mapping, .header_offset = mapping->offset};
		if (has_header_at(search, mapping->start, code, origin))
			return true;
	}
	return false;
}

bool code_origin_find(struct module_search *search, const struct mapping *code,
		      struct code_origin *origin)
{
	if (code->inode && find_header_in(search, code, code, origin))
		return true;

	const struct mapping *below = NULL, *above = NULL;
	array_for_each (mapping, &module_search_files(search)->mappings) {
		if (is_same_file(mapping, code))
			continue;
		if (mapping->start < code->start)
			below = mapping;
		else if (!above)
			above = mapping;
	}
	if (is_same_file(below, above) && find_header_in(search, below, code, origin))
		return true;
	/* Without -z separate-code, the header moves with the text. */
	*origin = (struct code_origin){.file = above};
	return above && has_header_at(search, code->start, code, origin);
}
