#include "heap/attach/shim_file.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "heap/attach/library.h"
#include "heap/shim_paths.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void read_symbols(struct shim_file *file, Elf *elf, Elf_Scn *section, size_t names)
{
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
		const char *name = elf_strptr(elf, names, symbol.st_name) ?: "";
		int known = known_symbol(name);
		if (known < HOOK_COUNT)
			file->wrappers[known] = symbol.st_value;
		else if (strcmp(name, "sprof_hooks") == 0)
			file->parameters.hooks_offset = (uint32_t)symbol.st_value;
	}
}

/* Returns false if the file has what nothing would set up: relocations or initialised data. */
static bool read_sections(struct shim_file *file, Elf *elf)
{
	size_t names = 0;
	elf_getshdrstrndx(elf, &names);
	GElf_Shdr header;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
		if ((header.sh_type == SHT_RELA || strcmp(name, ".data") == 0) &&
		    header.sh_size > 0)
			return false;
		if (header.sh_type == SHT_DYNSYM)
			read_symbols(file, elf, section, header.sh_link);
		if (strcmp(name, GATE_SECTION) == 0 &&
		    header.sh_offset + header.sh_size <= file->parameters.file_bytes) {
			file->gate = file->bytes + header.sh_offset;
			file->gate_bytes = header.sh_size;
		}
	}
	return true;
}

static void read_segments(struct shim_file *file, Elf *elf)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
			continue;
		file->parameters.data_offset = (uint32_t)segment.p_vaddr & -(uint32_t)getpagesize();
		file->parameters.memory_bytes = (uint32_t)(segment.p_vaddr + segment.p_memsz);
	}
}

bool shim_file_init(struct shim_file *file, struct error *error)
{
	*file = (struct shim_file){.parameters.file_name = SHIM_FILE_NAME};
	AUTO_FREE char *path = attached_shim_path(error);
	if (!path)
		return false;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	void *bytes = fstat(fd, &status) == 0
			      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
			      : MAP_FAILED;
	if (bytes == MAP_FAILED)
		return error_set_errno(error, "cannot read %s; install sprof again", path);
	struct gate_parameters *parameters = &file->parameters;
	file->bytes = bytes;
	memcpy(parameters->magic, GATE_MAGIC, sizeof parameters->magic);
	parameters->file_bytes = (uint32_t)status.st_size;
	parameters->fingerprint = hash_bytes(bytes, parameters->file_bytes);

	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	read_segments(file, elf);
	bool is_usable = read_sections(file, elf) && parameters->hooks_offset &&
			 file->gate_bytes > sizeof *parameters &&
			 memcmp(file->gate, parameters->magic, sizeof parameters->magic) == 0;
	elf_end(elf);
	return is_usable || error_set(error, "%s is damaged; install sprof again", path);
}

void shim_file_deinit(struct shim_file *file)
{
	if (file->bytes)
		munmap((void *)TAKE(file->bytes), file->parameters.file_bytes);
}
