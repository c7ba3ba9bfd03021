#include "core/core_file.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "core/own_ids.h"
#include "image/paths.h"
#include "target/arch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
	MOST_SEGMENTS = 1 << 22,
	MOST_NOTE_SEGMENTS = 8,
	LEAST_PAGE = 4 << 10,
	MOST_PAGE = 64 << 10
};

static const struct {
	const char *magic, *format, *command;
} compressions[] = {
	{"\x28\xb5\x2f\xfd", "zstd", "zstd -dc"},
	{"\x04\x22\x4d\x18", "LZ4", "lz4 -dc"},
	{"\xfd\x37\x7a\x58\x5a", "xz", "xz -dc"},
	{"\x1f\x8b", "gzip", "gzip -dc"},
};

static bool begins_with(struct bytes file, const char *magic)
{
	return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

static bool map_core(struct core_file *core, const char *path, struct error *error)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return error_set_errno(error, "cannot open %s", path);
	if (S_ISDIR(status.st_mode))
		return error_set(error, "%s is a directory; name the core file in it", path);
	if (!S_ISREG(status.st_mode))
		return error_set(error,
				 "%s is a pipe or a device, and a core is not read in order; save "
				 "it to a file first",
				 path);
	if (status.st_size == 0)
		return error_set(error,
				 "%s is empty; check ulimit -c and the free space where it was "
				 "written, and make it again",
				 path);
	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path, 0);
	if (fd < 0 && errno == EACCES)
		return error_set(error, "cannot open %s: %s; run as its owner, or as root", path,
				 strerror(errno));
	if (fd < 0)
		return error_set_errno(error, "cannot open %s", path);
	core->written_unix_nsec = nsec_from_timespec(status.st_mtim);
	return mapped_file_init(&core->file, fd, 0) ||
	       error_set(error, "cannot map %s: %s; check ulimit -v, or copy it to a local disk",
			 path, strerror(errno));
}

static bool refuse_other_format(struct bytes file, const char *path, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(compressions); i++)
		if (begins_with(file, compressions[i].magic))
			return error_set(
				error,
				"%s is compressed with %s; unpack it with %s FILE >core, or "
				"with coredumpctl dump -o core",
				path, compressions[i].format, compressions[i].command);
	return error_set(error,
			 "%s is not a core file; name one that the kernel or gcore wrote (sprof "
			 "report reads a recording)",
			 path);
}

static const char *machine_name(unsigned machine)
{
	return machine == EM_X86_64 ? "x86-64" : machine == EM_AARCH64 ? "aarch64" : NULL;
}

static bool check_header(struct bytes file, const char *path, struct error *error)
{
	if (!begins_with(file, ELFMAG))
		return refuse_other_format(file, path, error);
	if (file.size < sizeof(Elf64_Ehdr))
		return error_set(error, "%s is cut short within its header; copy it again", path);
	Elf64_Ehdr header = BYTES_GET(Elf64_Ehdr, file, 0);
	bool is_swapped = header.e_ident[EI_DATA] != ELFDATA2LSB;
	if ((is_swapped ? __builtin_bswap16(header.e_type) : header.e_type) != ET_CORE)
		return error_set(error,
				 "%s is a program or a library, not a core file; give the core to "
				 "--core, and its program to --exe",
				 path);
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return error_set(error,
				 "%s is the core of a 32-bit process, which sprof cannot read; "
				 "use gdb",
				 path);
	const char *machine = is_swapped ? NULL : machine_name(header.e_machine);
	if (!machine)
		return error_set(error, "%s is from neither x86-64 nor aarch64; use gdb-multiarch",
				 path);
	return header.e_machine == arch_elf_machine ||
	       error_set(error, "%s is from %s, and this sprof is for %s; read it on %s", path,
			 machine, machine_name(arch_elf_machine), machine);
}

static uint64_t saturated_sum(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}

/*
 * With PN_XNUM the count is in a section header, which comes last. A cut file has lost that, but
 * the table ends where the first thing that it describes begins.
 */
static uint64_t count_segments(struct bytes file, const Elf64_Ehdr *header)
{
	if (header->e_phnum != PN_XNUM)
		return header->e_phnum;
	uint64_t end = MIN(BYTES_GET(Elf64_Phdr, file, header->e_phoff).p_offset, file.size);
	return BYTES_GET(Elf64_Shdr, file, header->e_shoff).sh_info
		       ?: (end - MIN(header->e_phoff, end)) / sizeof(Elf64_Phdr);
}

static void read_segments(struct core_file *core, struct bytes file)
{
	Elf64_Ehdr header = BYTES_GET(Elf64_Ehdr, file, 0);
	uint64_t count = count_segments(file, &header), note_segments = 0;
	struct bytes table =
		bytes_slice(file, header.e_phoff, MIN(count, MOST_SEGMENTS) * sizeof(Elf64_Phdr));
	core->whole_size = saturated_sum(header.e_phoff, count * sizeof(Elf64_Phdr));
	/* The kernel writes no section header but that for PN_XNUM. */
	core->notes.is_from_debugger = header.e_shnum > 1;
	core->notes.damaged += count > MOST_SEGMENTS;
	for (size_t at = 0; at < table.size; at += sizeof(Elf64_Phdr)) {
		Elf64_Phdr segment = BYTES_GET(Elf64_Phdr, table, at);
		uint64_t dumped = MIN(segment.p_filesz, segment.p_memsz);
		if (segment.p_filesz > 0)
			core->whole_size = MAX(core->whole_size,
					       saturated_sum(segment.p_offset, segment.p_filesz));
		if (segment.p_type == PT_NOTE && note_segments++ < MOST_NOTE_SEGMENTS)
			core_notes_read(&core->notes,
					bytes_slice(file, segment.p_offset, segment.p_filesz));
		else if (segment.p_type == PT_LOAD && segment.p_memsz > 0)
			array_push(&core->segments,
				   (struct core_segment){
					   segment.p_vaddr, segment.p_vaddr + segment.p_memsz,
					   segment.p_flags, dumped,
					   bytes_slice(file, segment.p_offset, dumped)});
	}
	core->notes.damaged += segments_sort(&core->segments);
}

static bool refuse_without_threads(const struct core_file *core, const char *path,
				   struct error *error)
{
	if (core->whole_size <= core->file.size)
		return error_set(error, "%s is damaged: it lists no thread; make it again", path);
	return error_set(error,
			 "%s is cut short at %zu of %" PRIu64 " bytes, before the registers of any "
			 "thread%s; make or copy it again, with enough space and ulimit -c",
			 path, core->file.size, core->whole_size,
			 core->notes.is_from_debugger ? ", which gcore writes last" : "");
}

bool core_file_open(struct core_file *core, const char *path, struct error *error)
{
	*core = (struct core_file){0};
	if (!map_core(core, path, error))
		return false;
	struct bytes file = {core->file.bytes, core->file.size};
	if (!check_header(file, path, error))
		return false;
	read_segments(core, file);
	const struct core_notes *notes = &core->notes;
	if (notes->threads.count == 0)
		return refuse_without_threads(core, path, error);
	if (notes->is_from_debugger)
		adopt_own_ids(&core->notes, &core->segments);
	core->pid = notes->process.pr_pid > 0 ? notes->process.pr_pid : notes->threads.items[0].tid;
	uint64_t page = core_notes_auxv(notes, AT_PAGESZ);
	core->page_size =
		page > LEAST_PAGE && page <= MOST_PAGE && powerof2(page) ? page : LEAST_PAGE;
	return true;
}

void core_file_deinit(struct core_file *core)
{
	core_notes_deinit(&core->notes);
	array_deinit(&core->segments);
	mapped_file_deinit(&core->file);
}
