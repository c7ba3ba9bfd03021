#define ZLIB_CONST
#include "image/dwarf_section.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <endian.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
	INFLATE_STEP = 64 << 10,
	/* Real debug info compresses about tenfold, and a decompression bomb a thousandfold. */
	MAX_RATIO = 100,
	ALWAYS_ALLOWED_SIZE = 16 << 20,
	LARGE_SIZE = 16 << 20,
	LONG_LENGTH_SIZE = sizeof(uint32_t) + sizeof(uint64_t),
};

static const uint64_t MAX_INFLATED_SIZE = UINT32_MAX;

/* libdeflate takes less than half of zlib's time, but cannot stop part of the way. */
static bool inflate_at_once(struct bytes compressed, void *memory, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	if (!inflater)
		out_of_memory();
	enum libdeflate_result result = libdeflate_zlib_decompress(
		inflater, compressed.data, compressed.size, memory, size, NULL);
	libdeflate_free_decompressor(inflater);
	return result == LIBDEFLATE_SUCCESS;
}

static bool start_stream(struct dwarf_section *section, struct bytes compressed, void *memory)
{
	section->stream = xcalloc(1, sizeof *section->stream);
	section->stream->next_out = memory;
	section->compressed = compressed;
	return inflateInit(section->stream) == Z_OK;
}

static void init_compressed(struct dwarf_section *section, uint32_t method, struct bytes compressed,
			    uint64_t size)
{
	section->is_damaged = true;
	if (size > MAX_INFLATED_SIZE || size > ALWAYS_ALLOWED_SIZE + compressed.size * MAX_RATIO)
		return;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return;
	*section = (struct dwarf_section){.bytes = {memory, size}, .owns_bytes = true};
	if (size >= LARGE_SIZE)
		madvise(memory, size, MADV_HUGEPAGE);

	bool readable = method == ELFCOMPRESS_ZSTD &&
			ZSTD_decompress(memory, size, compressed.data, compressed.size) == size;
	/* libdeflate refuses a damaged section; zlib gives the part before the damage. */
	if (method == ELFCOMPRESS_ZLIB)
		readable = (size >= LARGE_SIZE && inflate_at_once(compressed, memory, size)) ||
			   start_stream(section, compressed, memory);
	if (!readable)
		dwarf_section_deinit(section);
	section->is_damaged = !readable;
}

/* The older form is "ZLIB" and a big-endian size, in a section whose name starts with ".z". */
static void init_old_form(struct dwarf_section *section, const struct elf_view *file,
			  const char *name)
{
	AUTO_FREE char *old_name = xasprintf(".z%s", name + 1);
	struct bytes bytes = bytes_from(elf_view_section_bytes(file, old_name), strlen("ZLIB"));
	if (bytes.size > 0)
		init_compressed(section, ELFCOMPRESS_ZLIB, bytes_from(bytes, sizeof(uint64_t)),
				be64toh(BYTES_GET(uint64_t, bytes, 0)));
}

/* In a .dwo file from gcc, each type unit has a section of the same name, before the unit's. */
static const struct elf_section *last_section(const struct elf_view *file, const char *name)
{
	const struct elf_section *last = NULL;
	array_for_each (section, &file->sections)
		if (section->bytes.size > 0 && strcmp(section->name, name) == 0)
			last = section;
	return last;
}

void dwarf_section_init(struct dwarf_section *section, const struct elf_view *file,
			const char *name)
{
	*section = (struct dwarf_section){0};
	const struct elf_section *found = last_section(file, name);
	if (!found) {
		init_old_form(section, file, name);
	} else if (found->header.sh_flags & SHF_COMPRESSED) {
		Elf64_Chdr header = BYTES_GET(Elf64_Chdr, found->bytes, 0);
		init_compressed(section, header.ch_type, bytes_from(found->bytes, sizeof header),
				header.ch_size);
	} else {
		section->bytes = found->bytes;
	}
}

void dwarf_section_deinit(struct dwarf_section *section)
{
	if (section->stream)
		inflateEnd(section->stream);
	free(section->stream);
	if (section->owns_bytes)
		munmap((void *)section->bytes.data, section->bytes.size);
	*section = (struct dwarf_section){0};
}

/* Returns false if the section does not go that far. */
static bool inflate_to(struct dwarf_section *section, uint64_t end)
{
	z_stream *stream = section->stream;
	while (stream->total_out < end && section->compressed.size > 0) {
		stream->next_in = section->compressed.data;
		stream->avail_in = (uInt)MIN(section->compressed.size, UINT32_MAX);
		stream->avail_out =
			(uInt)MIN(section->bytes.size - stream->total_out, INFLATE_STEP);
		int result = inflate(stream, Z_NO_FLUSH);
		bool more = result == Z_OK;
		section->is_damaged = !more && result != Z_STREAM_END;
		size_t used = (size_t)(stream->next_in - section->compressed.data);
		section->compressed =
			more ? bytes_from(section->compressed, used) : (struct bytes){0};
	}
	return stream->total_out >= end;
}

void dwarf_section_inflate_all(struct dwarf_section *section)
{
	if (section->compressed.size > 0)
		inflate_to(section, section->bytes.size);
}

uint64_t dwarf_unit_end(struct bytes section, uint64_t offset)
{
	uint32_t length = BYTES_GET(uint32_t, section, offset);
	if (length != UINT32_MAX)
		return offset + sizeof length + length;
	uint64_t long_length = BYTES_GET(uint64_t, section, offset + sizeof length);
	return offset + LONG_LENGTH_SIZE + MIN(long_length, section.size);
}

void dwarf_section_inflate_unit(struct dwarf_section *section, uint64_t offset)
{
	if (section->compressed.size == 0)
		return;
	while (section->units_end <= offset &&
	       inflate_to(section, section->units_end + LONG_LENGTH_SIZE))
		section->units_end = dwarf_unit_end(section->bytes, section->units_end);
	inflate_to(section, section->units_end);
}
