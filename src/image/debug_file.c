#include "image/debug_file.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/dwarf_cursor.h"
#include "image/paths.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

enum { MAX_BUILD_ID_BYTES = 64, MAX_UNPACKED_SIZE = 128 << 20, UNPACK_STEP = 256 << 10 };

static const uint64_t MAX_CHECKSUMMED_SIZE = UINT64_C(4) << 30;

/* One search, through any number of paths. */
struct lookup {
	struct debug_file *file;
	const struct debug_search *search;
	bool (*matches)(const struct elf_view *view, const void *context);
	const void *context;

	char *passed_over; /* the path of the first file that was, or NULL */
	const char *why;
};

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

static bool are_equal(struct bytes a, struct bytes b)
{
	return a.size > 0 && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static bool has_names(const struct elf_view *view)
{
	return elf_view_section(view, ".symtab") || elf_view_section(view, ".debug_str") ||
	       elf_view_section(view, ".debug_info");
}

static bool has_identity(const struct elf_view *view, const void *context)
{
	const struct debug_identity *wanted = context;
	if (wanted->build_id.size > 0)
		return has_names(view) && are_equal(build_id_of(view), wanted->build_id);
	return has_names(view) && view->file.size <= MAX_CHECKSUMMED_SIZE &&
	       crc32_z(0, view->file.data, view->file.size) == wanted->checksum;
}

static bool load(struct debug_file *file, const struct mapped_file *contents, const char *path)
{
	if (!mapped_elf_init(&file->handle, contents))
		return false;
	elf_view_init(&file->view, file->handle.elf);
	file->path = xstrdup(path);
	return true;
}

/* Returns false, as a failed try does. */
static bool pass_over(struct lookup *lookup, const char *path, const char *why)
{
	if (!lookup->passed_over) {
		lookup->passed_over = xstrdup(path);
		lookup->why = why;
	}
	return false;
}

/* Ends a search, and returns `found`. */
static bool conclude(struct lookup *lookup, bool found)
{
	if (!found && lookup->passed_over)
		refusals_add(lookup->search->refusals, "%s was passed over: %s",
			     *lookup->passed_over ? lookup->passed_over : "a file from debuginfod",
			     lookup->why);
	free(lookup->passed_over);
	return found;
}

#define OTHER_BUILD "it does not match the program; put the one from the same build in its place"

static bool try_descriptor(struct lookup *lookup, int fd, const char *path)
{
	AUTO(mapped_file_deinit) struct mapped_file contents = {0};
	if (fd < 0)
		return false;
	if (!mapped_file_init(&contents, fd, 0) || !load(lookup->file, &contents, path))
		return pass_over(lookup, path, "it is not a 64-bit ELF file; copy it again");
	if (lookup->matches(&lookup->file->view, lookup->context))
		return true;
	debug_file_deinit(lookup->file);
	return pass_over(lookup, path, OTHER_BUILD);
}

static bool try_path(struct lookup *lookup, const char *path)
{
	AUTO_FREE char *under_root = xasprintf("%s/%s", lookup->search->root, path);
	const char *const candidates[] = {under_root, path};
	for (size_t i = 0; i < COUNT_OF(candidates); i++) {
		AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, candidates[i], 0);
		if (try_descriptor(lookup, fd, path))
			return true;
		if (fd < 0 && access(candidates[i], F_OK) == 0)
			pass_over(lookup, path, "it cannot be opened; make it a readable file");
	}
	return false;
}

static bool try_joined(struct lookup *lookup, const char *folder, const char *name)
{
	AUTO_FREE char *path = path_join(folder, name);
	return try_path(lookup, path);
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

static bool try_build_id(struct lookup *lookup, struct bytes id)
{
	AUTO_FREE char *hex = in_hex(id);
	if (!hex)
		return false;
	AUTO_FREE char *path = xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2);
	return try_path(lookup, path);
}

static bool try_debuginfod(struct lookup *lookup, struct bytes id)
{
	struct debuginfod *debuginfod = lookup->search->debuginfod;
	AUTO_FREE char *hex = in_hex(id);
	AUTO_CLOSE int fd = hex && debuginfod ? debuginfod_fetch(debuginfod, hex) : -1;
	return try_descriptor(lookup, fd, "");
}

static bool try_around_image(struct lookup *lookup, const char *name)
{
	static const struct {
		const char *before, *after;
	} around_folder[] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
	AUTO_FREE char *folder = path_folder(lookup->search->path);
	for (size_t i = 0; i < COUNT_OF(around_folder); i++) {
		AUTO_FREE char *candidate = xasprintf("%s%s%s%s", around_folder[i].before, folder,
						      around_folder[i].after, name);
		if (strcmp(candidate, lookup->search->path) != 0 && try_path(lookup, candidate))
			return true;
	}
	return false;
}

/* The link is a file name, padding to four bytes, and a checksum. */
bool debug_file_find(struct debug_file *file, const struct debug_search *search,
		     const struct elf_view *stripped)
{
	struct bytes link = elf_view_section_bytes(stripped, ".gnu_debuglink");
	const char *name = bytes_string(bytes_slice(link, 0, PATH_MAX), 0);
	struct debug_identity wanted = {
		.build_id = build_id_of(stripped),
		.checksum = BYTES_GET(uint32_t, link,
				      roundup(strlen(name ?: "") + 1, sizeof(uint32_t))),
	};
	struct lookup lookup = {file, search, has_identity, .context = &wanted};
	return conclude(&lookup, try_build_id(&lookup, wanted.build_id) ||
					 (name && try_around_image(&lookup, name)) ||
					 try_debuginfod(&lookup, wanted.build_id));
}

struct shared_link {
	const char *name;
	struct bytes id;
};

/* DWARF 5 has .debug_sup in both files, with a checksum. GNU's link has a build id instead. */
static struct shared_link shared_link_of(const struct elf_view *view)
{
	enum { VERSION_AND_ROLE = 3 };
	struct bytes standard = elf_view_section_bytes(view, ".debug_sup");
	struct bytes rest = standard.size ? bytes_from(standard, VERSION_AND_ROLE)
					  : elf_view_section_bytes(view, ".gnu_debugaltlink");
	const char *name = take_string(&rest);
	return (struct shared_link){name,
				    standard.size ? take_bytes(&rest, take_unsigned(&rest)) : rest};
}

static bool is_shared_file(const struct elf_view *view, const void *context)
{
	const struct shared_link *link = context;
	struct shared_link own = shared_link_of(view);
	return are_equal(build_id_of(view), link->id) || (!own.name && are_equal(own.id, link->id));
}

bool debug_file_find_shared(struct debug_file *file, const struct debug_search *search,
			    const struct elf_view *debug_info, const char *path)
{
	struct shared_link link = shared_link_of(debug_info);
	if (!link.name)
		return false;
	/* A relative path starts from the file itself, not from a link to it under .build-id. */
	AUTO_FREE char *resolved = realpath(path, NULL);
	AUTO_FREE char *folder = path_folder(resolved ? resolved : path);
	struct lookup lookup = {file, search, is_shared_file, .context = &link};
	return conclude(&lookup,
			try_joined(&lookup, folder, link.name) ||
				try_joined(&lookup, folder, basename(link.name)) ||
				try_build_id(&lookup, link.id) ||
				try_debuginfod(&lookup, link.id) ||
				pass_over(&lookup, link.name,
					  "it is missing, and so are some inlined calls; install "
					  "this dwz file with the debug info"));
}

static bool is_package(const struct elf_view *view, const void *context)
{
	(void)context;
	return elf_view_section(view, ".debug_cu_index");
}

bool debug_file_find_package(struct debug_file *file, const struct debug_search *search,
			     const char *path)
{
	AUTO_FREE char *name = xasprintf("%s.dwp", basename(search->path));
	AUTO_FREE char *after_debug_file = xasprintf("%s.dwp", path);
	struct lookup lookup = {file, search, .matches = is_package};
	return conclude(&lookup, try_around_image(&lookup, name) ||
					 (*path && try_path(&lookup, after_debug_file)));
}

bool debug_file_find_split(struct debug_file *file, const struct debug_search *search,
			   const struct split_file *split)
{
	AUTO_FREE char *built = path_join(split->folder, split->name);
	AUTO_FREE char *beside = path_folder(search->path);
	struct lookup lookup = {file, search, split->matches, .context = split->context};
	return conclude(
		&lookup,
		try_path(&lookup, built) || try_joined(&lookup, beside, split->name) ||
			try_around_image(&lookup, basename(split->name)) ||
			(split->package && pass_over(&lookup, split->package, OTHER_BUILD)) ||
			pass_over(&lookup, built,
				  "it is missing, and so are its inlined calls; put it, or "
				  "a .dwp package, beside the program"));
}

bool debug_file_unpack(struct debug_file *file, const struct debug_search *search,
		       const struct elf_view *stripped)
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
	if (result == LZMA_STREAM_END &&
	    mapped_file_init_copy(&contents, unpacked.items, stream.total_out) &&
	    load(file, &contents, ""))
		return true;
	refusals_add(search->refusals,
		     "the MiniDebugInfo in %s was passed over: it is damaged or too large; install "
		     "the debug package",
		     search->path);
	return false;
}
