#include "heap/program.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* The kernel's own limits for "#!". */
enum { SCRIPT_LINE_BYTES = 256, SCRIPT_NESTING = 5 };

static const char *privilege_obstacle(const char *path, mode_t mode)
{
	if (mode & S_ISUID)
		return "is setuid";
	if (mode & S_ISGID && mode & S_IXGRP)
		return "is setgid";
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

static bool has_soname(Elf *elf, const GElf_Phdr *dynamic)
{
	Elf_Data *data =
		elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
	GElf_Dyn entry;
	for (int i = 0; gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_SONAME)
			return true;
	return false;
}

/* ld.so can be run as a command too. It has no PT_INTERP, but it has a soname. */
static bool uses_loader(Elf *elf)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP ||
		    (segment.p_type == PT_DYNAMIC && has_soname(elf, &segment)))
			return true;
	return false;
}

static bool has_section(Elf *elf, const char *wanted)
{
	size_t names;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL;
	     elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    strcmp(elf_strptr(elf, names, header.sh_name) ?: "", wanted) == 0)
			return true;
	return false;
}

static const char *linking_obstacle(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const char *obstacle = NULL;
	if (gelf_getclass(elf) == ELFCLASS32)
		obstacle = "is a 32-bit program";
	else if (elf_kind(elf) == ELF_K_ELF && !uses_loader(elf))
		obstacle = has_section(elf, GO_SECTION) ? "is a Go program, whose heap is not "
							  "seen, and is statically linked"
							: "is statically linked";
	elf_end(elf);
	return obstacle;
}

/* Returns a part of `line`, or NULL if the file is no script. */
static const char *read_interpreter(int fd, char line[SCRIPT_LINE_BYTES + 1])
{
	ssize_t size = pread(fd, line, SCRIPT_LINE_BYTES, 0);
	if (size < 2 || memcmp(line, "#!", 2) != 0)
		return NULL;
	line[size] = '\0';
	char *name = line + 2 + strspn(line + 2, " \t");
	name[strcspn(name, " \t\n")] = '\0';
	return name;
}

static bool check(const char *path, int nesting, struct error *error)
{
	struct stat status;
	if (nesting > SCRIPT_NESTING || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return true;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char line[SCRIPT_LINE_BYTES + 1];
	const char *interpreter = read_interpreter(fd, line);
	if (interpreter)
		return check(interpreter, nesting + 1, error);

	const char *obstacle = privilege_obstacle(path, status.st_mode);
	if (!obstacle && fd >= 0)
		obstacle = linking_obstacle(fd);
	return !obstacle || error_set(error,
				      "%s %s, so it will not load the library that --mode heap "
				      "needs; use --memory, which loads nothing",
				      path, obstacle);
}

bool program_accepts_shim(const char *path, struct error *error)
{
	return check(path, 0, error);
}
