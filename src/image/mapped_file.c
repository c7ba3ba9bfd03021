#include "image/mapped_file.h"

#include "base/cleanup.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map_zeros_over(uintptr_t start, size_t size)
{
	return mmap((void *)start, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

/* The SIGBUS handler. It accepts any address, so it also covers files that libdw maps. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
	(void)context;
	int saved = errno;
	size_t page = getpagesize();
	if (info->si_code != BUS_ADRERR ||
	    !map_zeros_over((uintptr_t)info->si_addr & -page, page)) {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved;
}

static void set_up(void)
{
	struct sigaction action = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
	sigaction(SIGBUS, &action, NULL);
	elf_version(EV_CURRENT);
}

static bool adopt(struct mapped_file *file, void *mapping, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, set_up);

	*file = mapping == MAP_FAILED ? (struct mapped_file){0}
				      : (struct mapped_file){.bytes = mapping, .size = size};
	return file->bytes != NULL;
}

/* FUSE with direct I/O, 9p and virtiofs refuse MAP_SHARED, which mremap needs to duplicate. */
bool mapped_file_init(struct mapped_file *file, int fd, uint64_t offset)
{
	struct stat status;
	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (uint64_t)status.st_size <= offset)
		return adopt(file, MAP_FAILED, 0);
	size_t size = status.st_size - offset;
	if (adopt(file, mmap(NULL, size, PROT_READ, MAP_SHARED, fd, (off_t)offset), size))
		return true;
	if (!adopt(file, mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)offset), size))
		return false;
	file->is_private = true;
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	file->offset = offset;
	return true;
}

bool mapped_file_init_copy(struct mapped_file *file, const void *bytes, size_t size)
{
	void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (mapping != MAP_FAILED)
		memcpy(mapping, bytes, size);
	return adopt(file, mapping, size);
}

void mapped_file_deinit(struct mapped_file *file)
{
	if (file->bytes)
		munmap((void *)file->bytes, file->size);
	if (file->is_private)
		cleanup_close(&file->fd);
	*file = (struct mapped_file){0};
}

/* Replaces a range with an anonymous copy. Truncation discards even MAP_PRIVATE pages. */
static bool make_private(const struct mapped_file *view, const struct mapped_file *file,
			 uint64_t offset, uint64_t size)
{
	if (offset >= file->size)
		return true;
	size_t page = getpagesize();
	size_t start = offset & -page;
	size_t end = MIN(roundup(offset + MIN(size, file->size), page), file->size);
	uint8_t *copy = (uint8_t *)view->bytes + start;
	if (!map_zeros_over((uintptr_t)copy, end - start))
		return false;
	memcpy(copy, file->bytes + start, end - start);
	return true;
}

static bool make_headers_private(const struct mapped_file *view, const struct mapped_file *file)
{
	const Elf64_Ehdr *header = (const void *)view->bytes;
	if (file->size < sizeof *header || !make_private(view, file, 0, sizeof *header))
		return false;
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	/* e_shnum is 0 if the real count does not fit the field. */
	uint64_t size = header->e_shnum ? header->e_shnum * sizeof(Elf64_Shdr) : file->size;
	return header->e_shoff == 0 || make_private(view, file, header->e_shoff, size);
}

/* ThreadSanitizer sees mmap but not mremap, and would take an address's last use for a race. */
static void *map_again(const struct mapped_file *file)
{
	if (file->is_private)
		return mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, file->fd,
			    (off_t)file->offset);
	void *place = mmap(NULL, file->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (place == MAP_FAILED)
		return MAP_FAILED;
	void *duplicate =
		mremap((void *)file->bytes, 0, file->size, MREMAP_MAYMOVE | MREMAP_FIXED, place);
	if (duplicate == MAP_FAILED)
		munmap(place, file->size);
	return duplicate;
}

bool mapped_elf_init(struct mapped_elf *handle, const struct mapped_file *file)
{
	*handle = (struct mapped_elf){0};
	if (!file->bytes)
		return false;
	void *duplicate = map_again(file);
	if (adopt(&handle->view, duplicate, file->size) &&
	    make_headers_private(&handle->view, file))
		handle->elf = elf_memory(duplicate, file->size);
	if (!handle->elf)
		mapped_file_deinit(&handle->view);
	return handle->elf != NULL;
}

void mapped_elf_deinit(struct mapped_elf *handle)
{
	elf_end(handle->elf);
	handle->elf = NULL;
	mapped_file_deinit(&handle->view);
}
