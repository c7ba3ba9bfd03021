#include "image/image.h"

#include "base/alloc.h"
#include "base/array.h"
#include "image/mapped_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
	MAX_BUILD_ID_BYTES = 64,
	MAX_SEGMENTS = 256,
	SMALL_SYMBOL_TABLE_BYTES = 1 << 20,
	FINGERPRINT_BYTES = 1024, /* spans the program headers and, as a rule, the build id */
};

struct image_memo {
	const void *key;
	void *result;
	void (*release)(void *result);
};

struct image {
	atomic_size_t references;
	char *path;
	char *root;
	pid_t pid;
	bool is_copy;
	bool is_header_only;
	bool is_jit;
	struct perf_map *perf_map;
	uint64_t perf_map_size;
	char build_id[2 * MAX_BUILD_ID_BYTES + 1];
	struct mapped_file file;
	uint8_t fingerprint[FINGERPRINT_BYTES];
	ARRAY(Elf64_Phdr) segments;
	struct mapped_elf own; /* the sampling thread's */
	ARRAY(struct image_memo) memos;
	bool is_retired;

	pthread_mutex_t lock;
	ARRAY(struct mapped_elf) open_handles;
};

static struct image *image_create(const char *path, pid_t pid)
{
	struct image *image = xcalloc(1, sizeof *image);
	atomic_init(&image->references, 1);
	image->path = xstrdup(path);
	image->root = pid ? xasprintf("/proc/%d/root", pid) : xstrdup("");
	image->pid = pid;
	pthread_mutex_init(&image->lock, NULL);
	return image;
}

static void read_build_id(struct image *image)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(image->own.elf, &id);
	for (ssize_t i = 0; i < size && size <= MAX_BUILD_ID_BYTES; i++)
		snprintf(image->build_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
}

static void read_segments(struct image *image)
{
	GElf_Phdr segment;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(image->own.elf, i, &segment); i++)
		array_push(&image->segments, segment);
}

static void read_headers(struct image *image)
{
	if (!mapped_elf_init(&image->own, &image->file)) {
		mapped_file_deinit(&image->file);
		return;
	}
	memcpy(image->fingerprint, image->file.bytes, MIN(image->file.size, FINGERPRINT_BYTES));
	read_segments(image);
	read_build_id(image);
}

struct image *image_from_file(int fd, uint64_t offset, const char *path, pid_t pid)
{
	struct image *image = image_create(path, pid);
	if (mapped_file_init(&image->file, fd, offset))
		read_headers(image);
	return image;
}

struct image *image_from_bytes(void *bytes, size_t size, const char *path, pid_t pid)
{
	struct image *image = image_create(path, pid);
	if (bytes && mapped_file_init_copy(&image->file, bytes, size))
		read_headers(image);
	free(bytes);
	image->is_copy = true;
	return image;
}

struct image *image_from_header(const void *header, size_t size, const char *path)
{
	Elf64_Ehdr *copy = NULL;
	if (size >= sizeof *copy) {
		copy = xduplicate(header, size);
		copy->e_shoff = copy->e_shnum = copy->e_shstrndx = 0;
	}
	struct image *image = image_from_bytes(copy, size, path, 0);
	image->is_header_only = true;
	return image;
}

struct image *image_for_jit(pid_t pid, struct perf_map *map, uint64_t map_size)
{
	struct image *image = image_create("[jit]", pid);
	image->is_jit = true;
	image->perf_map = map ? perf_map_retain(map) : NULL;
	image->perf_map_size = map_size;
	return image;
}

struct image *image_from_code(const void *code, size_t size, uint64_t address)
{
	struct image *image = image_create("", 0);
	mapped_file_init_copy(&image->file, code, size);
	array_push(&image->segments,
		   (Elf64_Phdr){.p_type = PT_LOAD, .p_vaddr = address, .p_filesz = size});
	return image;
}

struct image *image_retain(struct image *image)
{
	atomic_fetch_add(&image->references, 1);
	return image;
}

void image_release(struct image *image)
{
	if (!image || atomic_fetch_sub(&image->references, 1) > 1)
		return;

	array_deinit(&image->open_handles);
	pthread_mutex_destroy(&image->lock);
	array_for_each (memo, &image->memos)
		if (memo->result && memo->release)
			memo->release(memo->result);
	array_deinit(&image->memos);
	mapped_elf_deinit(&image->own);
	array_deinit(&image->segments);
	mapped_file_deinit(&image->file);
	perf_map_release(image->perf_map);
	free(image->root);
	free(image->path);
	free(image);
}

bool image_is_shared(const struct image *image)
{
	return atomic_load(&image->references) > 1;
}

void image_retire(struct image *image)
{
	image->is_retired = true;
	image_release(image);
}

bool image_is_retired(const struct image *image)
{
	return image->is_retired;
}

const char *image_path(const struct image *image)
{
	return image->path;
}

void image_set_root(struct image *image, const char *root)
{
	free(image->root);
	image->root = xstrdup(root);
}

const char *image_root(const struct image *image)
{
	return image->root;
}

pid_t image_pid(const struct image *image)
{
	return image->pid;
}

bool image_is_jit(const struct image *image)
{
	return image->is_jit;
}

struct perf_map *image_perf_map(const struct image *image)
{
	return image->perf_map;
}

uint64_t image_perf_map_size(const struct image *image)
{
	return image->perf_map_size;
}

bool image_is_copy(const struct image *image)
{
	return image->is_copy;
}

bool image_is_header_only(const struct image *image)
{
	return image->is_header_only;
}

const Elf64_Phdr *image_code_segment(const struct image *image, uint64_t address)
{
	array_for_each (own, &image->segments) {
		if (!is_code_segment(own) || address - own->p_vaddr >= own->p_filesz)
			continue;
		array_for_each (first, &image->segments)
			if (is_code_segment(first) && first->p_vaddr <= address &&
			    first->p_vaddr - first->p_offset == own->p_vaddr - own->p_offset)
				return first;
	}
	return NULL;
}

const char *image_build_id(const struct image *image)
{
	return image->build_id[0] ? image->build_id : NULL;
}

bool image_was_rewritten(const struct image *image)
{
	size_t size = MIN(image->file.size, FINGERPRINT_BYTES);
	return size > 0 && memcmp(image->fingerprint, image->file.bytes, size) != 0;
}

Elf *image_open_elf(struct image *image)
{
	struct mapped_elf handle;
	if (image_was_rewritten(image) || !mapped_elf_init(&handle, &image->file))
		return NULL;
	pthread_mutex_lock(&image->lock);
	array_push(&image->open_handles, handle);
	pthread_mutex_unlock(&image->lock);
	return handle.elf;
}

void image_close_elf(struct image *image, Elf *elf)
{
	pthread_mutex_lock(&image->lock);
	for (size_t i = image->open_handles.count; i-- > 0;) {
		if (image->open_handles.items[i].elf == elf) {
			mapped_elf_deinit(&image->open_handles.items[i]);
			array_swap_remove(&image->open_handles, i);
			break;
		}
	}
	pthread_mutex_unlock(&image->lock);
}

static bool find_in_symbol_table(Elf *elf, Elf_Scn *section, size_t names, const char *name,
				 GElf_Sym *symbol)
{
	/* Most files lack the name, which this shows far sooner than their symbols do. */
	Elf_Data *strings = elf_getdata(elf_getscn(elf, names), NULL);
	if (!strings || !strings->d_buf ||
	    !memmem(strings->d_buf, strings->d_size, name, strlen(name) + 1))
		return false;
	Elf_Data *symbols = elf_getdata(section, NULL);
	for (int i = 0; symbols && gelf_getsym(symbols, i, symbol); i++) {
		if (symbol->st_shndx == SHN_UNDEF)
			continue;
		const char *candidate = elf_strptr(elf, names, symbol->st_name);
		if (candidate && strcmp(candidate, name) == 0)
			return true;
	}
	return false;
}

static bool find_symbol(Elf *elf, const char *name, uint64_t most_table_bytes, GElf_Sym *symbol)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_DYNSYM ||
		     (header.sh_type == SHT_SYMTAB && header.sh_size <= most_table_bytes)) &&
		    find_in_symbol_table(elf, section, header.sh_link, name, symbol))
			return true;
	}
	return false;
}

bool image_find_symbol(struct image *image, const char *name, uint64_t *address, uint64_t *size)
{
	GElf_Sym symbol;
	if (!find_symbol(image->own.elf, name, UINT64_MAX, &symbol))
		return false;
	*address = symbol.st_value;
	if (size)
		*size = symbol.st_size;
	return true;
}

bool image_shows_symbol(struct image *image, const char *name)
{
	GElf_Ehdr header;
	bool is_program = gelf_getehdr(image->own.elf, &header) && header.e_type == ET_EXEC;
	array_for_each (segment, &image->segments)
		is_program |= segment->p_type == PT_INTERP;
	return find_symbol(image->own.elf, name, is_program ? UINT64_MAX : SMALL_SYMBOL_TABLE_BYTES,
			   &(GElf_Sym){0});
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;
	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *candidate = gelf_getshdr(section, header)
						? elf_strptr(elf, names, header->sh_name)
						: NULL;
		if (candidate && strcmp(candidate, name) == 0)
			return section;
	}
	return NULL;
}

bool image_find_section(struct image *image, const char *name, uint64_t *address, uint64_t *size)
{
	GElf_Shdr header;
	if (!find_section(image->own.elf, name, &header))
		return false;
	*address = header.sh_addr;
	if (size)
		*size = header.sh_size;
	return true;
}

Elf_Scn *image_section(struct image *image, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = find_section(image->own.elf, name, &header);
	return section && header.sh_type != SHT_NOBITS ? section : NULL;
}

const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t *size)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const Elf64_Phdr *segment = &image->segments.items[i];
		uint64_t within = address - segment->p_vaddr;
		uint64_t offset = segment->p_offset + within;
		if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
		    offset < image->file.size) {
			*size = MIN(segment->p_filesz - within, image->file.size - offset);
			return image->file.bytes + offset;
		}
	}
	return NULL;
}

size_t image_segments(const struct image *image, const Elf64_Phdr **segments)
{
	static const Elf64_Phdr none[1];
	*segments = image->segments.items ?: none;
	return image->segments.count;
}

Elf *image_elf(struct image *image)
{
	return image->own.elf;
}

void *image_memo(struct image *image, const void *key,
		 void *(*compute)(struct image *image, const void *key),
		 void (*release)(void *result))
{
	array_for_each (memo, &image->memos)
		if (memo->key == key)
			return memo->result;
	void *result = compute(image, key);
	array_push(&image->memos, (struct image_memo){key, result, release});
	return result;
}
