#include "core/build.h"

enum { MOST_MAPPINGS_TRIED = 16 };

static struct bytes file_bytes(struct image *image)
{
	struct bytes file = {0};
	if (image_elf(image))
		file.data = (const uint8_t *)elf_rawfile(image_elf(image), &file.size);
	return file;
}

struct bytes build_constant_bytes(struct image *image, uint64_t offset)
{
	struct bytes bytes = bytes_from(file_bytes(image), offset);
	const Elf64_Phdr *segment;
	for (size_t left = image_segments(image, &segment); left > 0; left--, segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		if (offset < segment->p_offset)
			bytes.size = MIN(bytes.size, segment->p_offset - offset);
		else if (offset - segment->p_offset < segment->p_filesz)
			return (struct bytes){0};
	}
	return bytes;
}

static bool has_segment(const struct image *image, const Elf64_Phdr *wanted)
{
	const Elf64_Phdr *segment;
	for (size_t left = image_segments(image, &segment); left > 0; left--, segment++)
		if (segment->p_type == PT_LOAD && segment->p_vaddr == wanted->p_vaddr &&
		    segment->p_offset == wanted->p_offset && segment->p_filesz == wanted->p_filesz)
			return true;
	return false;
}

static bool has_same_constants(struct image *file, const struct image *header)
{
	size_t size = file_bytes(file).size;
	const Elf64_Phdr *segment;
	for (size_t left = image_segments(header, &segment); left > 0; left--, segment++)
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
		    (!has_segment(file, segment) || segment->p_offset + segment->p_filesz > size))
			return false;
	return true;
}

/* Stripping changes the ELF header's fields for sections, and what follows the segments. */
static bool has_same_first_page(struct image *file, struct image *header)
{
	struct bytes own = file_bytes(file), mapped = file_bytes(header);
	struct bytes rest = bytes_from(build_constant_bytes(header, 0), sizeof(Elf64_Ehdr));
	struct bytes own_rest = bytes_slice(own, sizeof(Elf64_Ehdr), rest.size);
	return BYTES_GET(Elf64_Ehdr, own, 0).e_entry == BYTES_GET(Elf64_Ehdr, mapped, 0).e_entry &&
	       own_rest.size == rest.size &&
	       (!rest.data || !own_rest.data || memcmp(own_rest.data, rest.data, rest.size) == 0);
}

enum build_match build_match_header(struct image *file, struct image *header)
{
	const char *wanted = image_build_id(header), *found = image_build_id(file);
	if (!wanted)
		return has_same_first_page(file, header) && has_same_constants(file, header)
			       ? BUILD_SAME_HEADERS
			       : BUILD_OTHER;
	if (!found || strcmp(found, wanted) != 0)
		return BUILD_OTHER;
	return has_same_constants(file, header) ? BUILD_SAME : BUILD_RELAID;
}

static const Elf64_Phdr *code_segment_of(const struct image *image, const struct mapping *mapping,
					 uint64_t page_size)
{
	const Elf64_Phdr *segment;
	for (size_t left = image_segments(image, &segment); left > 0; left--, segment++)
		if (is_code_segment(segment) &&
		    mapping->offset >= (segment->p_offset & -page_size) &&
		    mapping->offset + (mapping->end - mapping->start) <=
			    roundup(segment->p_offset + segment->p_filesz, page_size))
			return segment;
	return NULL;
}

bool build_has_code_in(const struct image *image, const struct mapping *mapping, uint64_t page_size)
{
	return code_segment_of(image, mapping, page_size) != NULL;
}

/* The last page of each segment must be where the loader would put it, and code must end there. */
static bool is_mapped_at(const struct core_file *core, const Elf64_Phdr *segment, uint64_t bias,
			 uint64_t inode)
{
	uint64_t start = bias + segment->p_vaddr, end = start + segment->p_filesz;
	const struct mapping *last = core_notes_file_at(&core->notes, end - 1);
	return last && last->inode == inode &&
	       last->start - last->offset == start - segment->p_offset &&
	       (!is_code_segment(segment) || last->end == roundup(end, core->page_size));
}

static bool fits_as_code(const struct image *file, const struct core_file *core,
			 const struct mapping *code)
{
	const Elf64_Phdr *segment = code_segment_of(file, code, core->page_size);
	if (!segment)
		return false;
	uint64_t bias = code->start - code->offset - (segment->p_vaddr - segment->p_offset);
	for (size_t left = image_segments(file, &segment); left > 0; left--, segment++)
		if (segment->p_type == PT_LOAD && segment->p_filesz > 0 &&
		    !is_mapped_at(core, segment, bias, code->inode))
			return false;
	return true;
}

enum build_match build_match_layout(struct image *file, const struct core_file *core,
				    const mapping_refs *mappings)
{
	for (size_t i = 0; i < MIN(mappings->count, MOST_MAPPINGS_TRIED); i++)
		if (fits_as_code(file, core, mappings->items[i]))
			return BUILD_SAME_LAYOUT;
	return BUILD_OTHER;
}
