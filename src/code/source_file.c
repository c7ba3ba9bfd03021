#include "code/source_file.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "code/package.h"
#include "image/paths.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

enum { MAX_SOURCE_FILE_BYTES = 8 << 20 };

static const char *const extensions[] = {
	"c",   "h",   "cc",    "hh",   "cpp",	"hpp",	"cxx",	  "hxx", "c++",	 "h++", "tcc",
	"inl", "ipp", "inc",   "cu",   "cuh",	"m",	"mm",	  "s",	 "asm",	 "rs",	"go",
	"zig", "d",   "swift", "f",    "f90",	"f95",	"for",	  "adb", "pas",	 "nim", "hs",
	"ml",  "y",   "l",     "py",   "pyw",	"pyx",	"pxd",	  "pxi", "java", "kt",	"scala",
	"js",  "mjs", "cjs",   "ts",   "rb",	"php",	"pl",	  "pm",	 "lua",	 "jsx", "tsx",
	"mts", "cts", "erb",   "rake", "phtml", "psgi", "groovy", "clj", NULL,
};

/* C++'s own headers have no extension. Rack's .ru is not listed, as it also ends domain names. */
static bool has_code_name(const char *path, const char *extension)
{
	if (ends_with(path, "/config.ru"))
		return true;
	return extension ? word_index_in_any_case(extensions, extension + 1) >= 0
			 : strstr(path, "/include/c++/") != NULL;
}

/* Shell scripts often hold secrets, and never have frames. */
static bool is_script(int fd)
{
	static const char *const interpreters[] = {"python", "ruby", "perl", "php", "node"};
	char line[128] = "";
	if (pread(fd, line, sizeof line - 1, 0) < 0 || !starts_with(line, "#!"))
		return false;
	line[strcspn(line, "\n")] = '\0';
	for (char *rest = line + strlen("#!"); rest;)
		if (starts_with_any(path_tail(strsep(&rest, " \t"), 1), interpreters,
				    COUNT_OF(interpreters)))
			return true;
	return false;
}

static bool is_code(int fd)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX] = "";
	if (readlink(link, path, sizeof path - 1) < 0)
		return false;
	return has_code_name(path, strrchr(path_tail(path, 1), '.')) || is_script(fd);
}

enum source_status source_file_read(struct source_file *file, const char *path)
{
	*file = (struct source_file){0};
	struct stat status;
	if (stat(path, &status) != 0)
		return errno == EACCES ? SOURCE_UNREADABLE : SOURCE_MISSING;
	if (!S_ISREG(status.st_mode))
		return SOURCE_NOT_CODE;
	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path, 0);
	if (fd < 0 || fstat(fd, &status) != 0)
		return SOURCE_UNREADABLE;
	if (!is_code(fd))
		return SOURCE_NOT_CODE;
	if (status.st_size > MAX_SOURCE_FILE_BYTES)
		return SOURCE_TOO_LARGE;

	size_t size = (size_t)status.st_size;
	AUTO_FREE char *text = xcalloc(size + 1, 1);
	if (pread(fd, text, size, 0) != status.st_size)
		return SOURCE_UNREADABLE;
	if (strlen(text) != size)
		return SOURCE_NOT_CODE;
	file->digest =
		(struct file_digest){(uint32_t)size, (uint32_t)crc32_z(0, (Bytef *)text, size)};
	file->modified_unix_usec =
		status.st_mtim.tv_sec * USEC_PER_SEC + status.st_mtim.tv_nsec / NSEC_PER_USEC;
	file->text = TAKE(text);
	return SOURCE_READ;
}

void source_file_deinit(struct source_file *file)
{
	free(TAKE(file->text));
}

source_line_list source_file_split(struct source_file *file)
{
	source_line_list lines = {0};
	char *rest = file->text;
	if (rest && starts_with(rest, "\ufeff"))
		rest += strlen("\ufeff");
	while (rest && *rest) {
		array_push(&lines, rest);
		char *end = rest + strcspn(rest, "\r\n");
		rest = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
		*end = '\0';
	}
	return lines;
}
