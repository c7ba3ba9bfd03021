#include "image/debug_file.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/paths.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

enum { MAX_BUILD_ID_BYTES = 64, MAX_UNPACKED_SIZE = 128 << 20, UNPACK_STEP = 256 << 10 };

static const uint64_t MAX_CHECKSUMMED_SIZE = UINT64_C(4) << 30;

/* Identifies the wanted debug file: by build id if there is one, else by checksum. */
struct debug_identity {
	struct bytes build_id;
	uint32_t checksum;
};

void debug_file_deinit(struct debug_file *file)
{
	elf_view_deinit(&file->view);
	mapped_elf_deinit(&file->handle);
	free(file->path);
	*file = (struct debug_file){0};
}

static struct bytes build_id_of(const struct elf_view *view)
{
	const void *id;
	ssize_t size = view->elf ? dwelf_elf_gnu_build_id(view->elf, &id) : 0;
	return size > 0 ? (struct bytes){id, (size_t)size} : (struct bytes){0};
}

static bool has_identity(const struct elf_view *view, const struct debug_identity *wanted)
{
	struct bytes id = build_id_of(view);
	if (wanted->build_id.size > 0)
		return id.size == wanted->build_id.size &&
		       memcmp(id.data, wanted->build_id.data, id.size) == 0;
	return view->file.size <= MAX_CHECKSUMMED_SIZE &&
	       crc32_z(0, view->file.data, view->file.size) == wanted->checksum;
}

static bool has_names(const struct elf_view *view)
{
	return elf_view_section(view, ".symtab") || elf_view_section(view, ".debug_str") ||
	       elf_view_section(view, ".debug_info");
}

static bool load(struct debug_file *file, const struct mapped_file *contents, const char *path)
{
	if (!mapped_elf_init(&file->handle, contents))
		return false;
	elf_view_init(&file->view, file->handle.elf);
	file->path = xstrdup(path);
	return true;
}

static bool try_descriptor(struct debug_file *file, int fd, const char *path,
			   const struct debug_identity *wanted)
{
	AUTO(mapped_file_deinit) struct mapped_file contents = {0};
	if (fd < 0 || !mapped_file_init(&contents, fd) || !load(file, &contents, path))
		return false;
	if (has_names(&file->view) && has_identity(&file->view, wanted))
		return true;
	debug_file_deinit(file);
	return false;
}

static bool try_path(struct debug_file *file, const struct debug_search *search, const char *path,
		     const struct debug_identity *wanted)
{
	AUTO_FREE char *under_root = xasprintf("/proc/%d/root/%s", search->pid, path);
	const char *const candidates[] = {under_root, path};
	for (size_t i = 0; i < COUNT_OF(candidates); i++) {
		AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, candidates[i], 0);
		if (try_descriptor(file, fd, path, wanted))
			return true;
	}
	return false;
}

/* Returns NULL for a length that no real build id has. */
static char *in_hex(struct bytes id)
{
	if (id.size < 2 || id.size > MAX_BUILD_ID_BYTES)
		return NULL;
	char *hex = xcalloc(2 * id.size + 1, 1);
	for (size_t i = 0; i < id.size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id.data[i]);
	return hex;
}

static bool try_build_id(struct debug_file *file, const struct debug_search *search,
			 const struct debug_identity *wanted)
{
	AUTO_FREE char *hex = in_hex(wanted->build_id);
	if (!hex)
		return false;
	AUTO_FREE char *path = xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2);
	return try_path(file, search, path, wanted);
}

static bool try_debuginfod(struct debug_file *file, const struct debug_search *search,
			   const struct debug_identity *wanted)
{
	AUTO_FREE char *hex = in_hex(wanted->build_id);
	AUTO_CLOSE int fd =
		hex && search->debuginfod ? debuginfod_fetch(search->debuginfod, hex) : -1;
	return try_descriptor(file, fd, "", wanted);
}

static char *folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	return xstrndup(path, slash ? (size_t)(slash - path) + 1 : 0);
}

/* The link is a file name, padding to four bytes, and a checksum. */
static bool try_debug_link(struct debug_file *file, const struct debug_search *search,
			   const struct elf_view *stripped, const char *path)
{
	struct bytes link = elf_view_section_bytes(stripped, ".gnu_debuglink");
	const char *name = bytes_string(bytes_slice(link, 0, PATH_MAX), 0);
	if (!name)
		return false;
	struct debug_identity wanted = {
		.build_id = build_id_of(stripped),
		.checksum = BYTES_GET(uint32_t, link, roundup(strlen(name) + 1, sizeof(uint32_t))),
	};
	static const struct {
		const char *before, *after;
	} around_folder[] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
	AUTO_FREE char *folder = folder_of(path);
	for (size_t i = 0; i < COUNT_OF(around_folder); i++) {
		AUTO_FREE char *candidate = xasprintf("%s%s%s%s", around_folder[i].before, folder,
						      around_folder[i].after, name);
		if (strcmp(candidate, path) != 0 && try_path(file, search, candidate, &wanted))
			return true;
	}
	return false;
}

bool debug_file_find(struct debug_file *file, const struct debug_search *search,
		     const struct elf_view *stripped, const char *path)
{
	struct debug_identity wanted = {.build_id = build_id_of(stripped)};
	return try_build_id(file, search, &wanted) ||
	       try_debug_link(file, search, stripped, path) ||
	       try_debuginfod(file, search, &wanted);
}

/* The link is a path and then a build id. */
bool debug_file_find_shared(struct debug_file *file, const struct debug_search *search,
			    const struct elf_view *debug_info, const char *path)
{
	struct bytes link = elf_view_section_bytes(debug_info, ".gnu_debugaltlink");
	const char *name = bytes_string(link, 0);
	struct debug_identity wanted = {.build_id = bytes_from(link, name ? strlen(name) + 1 : 0)};
	if (!name || wanted.build_id.size == 0)
		return false;
	/* A relative path starts from the file itself, not from a link to it under .build-id. */
	AUTO_FREE char *resolved = realpath(path, NULL);
	AUTO_FREE char *folder = folder_of(resolved ? resolved : path);
	AUTO_FREE char *candidate = path_join(folder, name);
	return try_path(file, search, candidate, &wanted) || try_build_id(file, search, &wanted) ||
	       try_debuginfod(file, search, &wanted);
}

bool debug_file_unpack(struct debug_file *file, const struct elf_view *stripped)
{
	struct bytes packed = elf_view_section_bytes(stripped, ".gnu_debugdata");
	AUTO(lzma_end) lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
	if (packed.size == 0 || lzma_stream_decoder(&stream, MAX_UNPACKED_SIZE, 0) != LZMA_OK)
		return false;

	AUTO_ARRAY ARRAY(uint8_t) unpacked = {0};
	lzma_ret result = LZMA_OK;
	while (result == LZMA_OK && stream.total_out < MAX_UNPACKED_SIZE) {
		array_reserve(&unpacked, stream.total_out + UNPACK_STEP);
		stream.next_out = unpacked.items + stream.total_out;
		stream.avail_out = UNPACK_STEP;
		result = lzma_code(&stream, LZMA_FINISH);
	}
	AUTO(mapped_file_deinit) struct mapped_file contents = {0};
	return result == LZMA_STREAM_END &&
	       mapped_file_init_copy(&contents, unpacked.items, stream.total_out) &&
	       load(file, &contents, "");
}
