#include "image/function_bounds.h"

#include <dwarf.h>

/* How compilers encode addresses in .eh_frame, but for the large code model. */
enum { USUAL_ENCODING = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

struct eh_frame_header {
	uint8_t version;
	uint8_t table_encoding;
	uint8_t index_encodings[2];
	int32_t table;
};

/* The start of an FDE, or of a CIE if `cie` is zero. */
struct fde_header {
	uint32_t length; /* of all that follows it */
	uint32_t cie;
	int32_t start;
	uint32_t size;
};

static struct bytes find_table(const struct elf_view *file, uint64_t *address)
{
	const struct elf_section *section = elf_view_section(file, ".eh_frame");
	if (section) {
		*address = section->header.sh_addr;
		return section->bytes;
	}
	const Elf64_Phdr *segment = elf_view_segment(file, PT_GNU_EH_FRAME);
	if (!segment)
		return (struct bytes){0};
	struct bytes bytes = elf_view_bytes_at(file, segment->p_vaddr);
	struct eh_frame_header header = BYTES_GET(struct eh_frame_header, bytes, 0);
	if (header.table_encoding != USUAL_ENCODING)
		return (struct bytes){0};
	*address = segment->p_vaddr + offsetof(struct eh_frame_header, table) + header.table;
	return elf_view_bytes_at(file, *address);
}

void read_function_bounds(const struct elf_view *file, struct spans *bounds)
{
	uint64_t address = 0;
	struct bytes table = find_table(file, &address);
	for (uint64_t offset = 0;;) {
		struct fde_header entry = BYTES_GET(struct fde_header, table, offset);
		if (entry.length == 0)
			break;
		uint64_t start =
			address + offset + offsetof(struct fde_header, start) + entry.start;
		/* Under a wider encoding, `size` is the top half of the start: 0 or all ones. */
		if (entry.cie != 0 && entry.size != UINT32_MAX)
			spans_add(bounds, start, start + entry.size, 0);
		offset += sizeof entry.length + entry.length;
	}
	spans_sort(bounds);
}
