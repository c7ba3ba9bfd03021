#include "core/notes.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <elf.h>
#include <limits.h>

#ifndef NT_ARM_PAC_MASK
#define NT_ARM_PAC_MASK 0x406
#endif

enum { NOTE_ALIGNMENT = 4, MOST_AUXV_BYTES = 1024, LONGEST_NAME = PATH_MAX + 16 };

_Static_assert(sizeof(elf_gregset_t) == sizeof(struct user_regs_struct), "as ptrace gives them");

static void read_thread(struct core_notes *notes, struct bytes note)
{
	struct elf_prstatus status = BYTES_GET(struct elf_prstatus, note, 0);
	if (status.pr_pid <= 0 || map_get(&notes->tids, (uint64_t)status.pr_pid)) {
		notes->damaged++;
		return;
	}
	map_put(&notes->tids, (uint64_t)status.pr_pid, notes);
	if (notes->threads.count == 0)
		notes->signal = status.pr_cursig;
	struct core_thread *thread = array_append(&notes->threads);
	*thread = (struct core_thread){.tid = status.pr_pid};
	memcpy(&thread->registers, status.pr_reg, sizeof thread->registers);
}

/* A count and a unit, that many ranges with their offsets in the unit, and then as many names. */
static void read_files(struct core_notes *notes, struct bytes note)
{
	struct heading {
		uint64_t count, unit;
	} heading = BYTES_GET(struct heading, note, 0);
	struct entry {
		uint64_t start, end, offset;
	};
	struct bytes entries = bytes_from(note, sizeof heading);
	uint64_t count = MIN(heading.count, entries.size / sizeof(struct entry));
	struct bytes names = bytes_from(entries, count * sizeof(struct entry));
	struct mapping_list *files = &notes->files;
	size_t before = files->mappings.count;
	for (uint64_t i = 0; i < count && bytes_string(bytes_slice(names, 0, LONGEST_NAME), 0);
	     i++) {
		struct entry entry = BYTES_GET(struct entry, entries, i * sizeof entry);
		AUTO_FREE char *name =
			xstrndup((const char *)names.data, MIN(names.size, LONGEST_NAME));
		names = bytes_from(names, strlen(name) + 1);
		struct mapping mapping = {.start = entry.start,
					  .end = entry.end,
					  .offset = entry.offset * heading.unit,
					  .inode = interner_add(&files->names, name, strlen(name)),
					  .name = name};
		if (entry.start < entry.end)
			mapping_list_add(files, mapping);
	}
	notes->damaged += files->mappings.count - before != heading.count;
}

static void read_general_note(struct core_notes *notes, uint32_t type, struct bytes note)
{
	if (type == NT_PRSTATUS)
		read_thread(notes, note);
	else if (type == NT_PRPSINFO)
		notes->process = BYTES_GET(struct elf_prpsinfo, note, 0);
	else if (type == NT_SIGINFO && notes->threads.count <= 1)
		notes->signal_info = BYTES_GET(siginfo_t, note, 0);
	else if (type == NT_AUXV)
		notes->auxv = bytes_slice(note, 0, MOST_AUXV_BYTES);
	else if (type == NT_FILE)
		read_files(notes, note);
}

static bool is_named(struct bytes owner, const char *name)
{
	return owner.size == strlen(name) + 1 && memcmp(owner.data, name, owner.size) == 0;
}

static void read_note(struct core_notes *notes, struct bytes owner, uint32_t type,
		      struct bytes note)
{
	if (is_named(owner, "CORE"))
		read_general_note(notes, type, note);
	else if (is_named(owner, "GDB"))
		notes->is_from_debugger = true;
	else if (is_named(owner, "LINUX") && type == NT_ARM_TLS && notes->threads.count > 0)
		notes->threads.items[notes->threads.count - 1].tls = BYTES_GET(uint64_t, note, 0);
	/* The mask for data comes first. */
	else if (is_named(owner, "LINUX") && type == NT_ARM_PAC_MASK)
		notes->pac_mask = BYTES_GET(uint64_t, note, sizeof(uint64_t));
}

void core_notes_read(struct core_notes *notes, struct bytes segment)
{
	/* A note without an owner ends them, or a hole in the file would be read to its end. */
	for (Elf64_Nhdr header; (header = BYTES_GET(Elf64_Nhdr, segment, 0)).n_namesz > 0;) {
		uint64_t start = sizeof header + roundup((uint64_t)header.n_namesz, NOTE_ALIGNMENT);
		struct bytes note = bytes_slice(segment, start, header.n_descsz);
		if (note.size < header.n_descsz) {
			notes->damaged++;
			return;
		}
		read_note(notes, bytes_slice(segment, sizeof header, header.n_namesz),
			  header.n_type, note);
		segment = bytes_from(segment, start + roundup(note.size, NOTE_ALIGNMENT));
	}
}

void core_notes_deinit(struct core_notes *notes)
{
	array_deinit(&notes->threads);
	map_deinit(&notes->tids);
	mapping_list_deinit(&notes->files);
}

uint64_t core_notes_auxv(const struct core_notes *notes, uint64_t type)
{
	for (size_t at = 0; at < notes->auxv.size; at += sizeof(Elf64_auxv_t)) {
		Elf64_auxv_t entry = BYTES_GET(Elf64_auxv_t, notes->auxv, at);
		if (entry.a_type == type)
			return entry.a_un.a_val;
	}
	return 0;
}

static int locate(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct mapping *mapping = item;
	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *core_notes_file_at(const struct core_notes *notes, uint64_t address)
{
	size_t count = notes->files.mappings.count;
	return count ? bsearch(&address, notes->files.mappings.items, count, sizeof(struct mapping),
			       locate)
		     : NULL;
}
