/* Images and address spaces, on copies of zlib that the test maps, changes and damages. */
#include "unit.h"
#include "unwind_fixture.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"
#include "image/mapped_file.h"
#include "target/mappings.h"
#include "target/procfs.h"
#include "unwind/loaded_elf.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <zlib.h>

static struct fixture fixture;

static Dl_info find_zlib(void)
{
	Dl_info zlib;
	ck_assert(dladdr(zlibVersion(), &zlib));
	return zlib;
}

static struct mapped_file map_zlib(void)
{
	struct mapped_file file;
	AUTO_CLOSE int fd = open(find_zlib().dli_fname, O_RDONLY);
	ck_assert(mapped_file_init(&file, fd, 0));
	return file;
}

static int file_with(const char *name, const void *bytes, size_t size)
{
	int fd = memfd_create(name, 0);
	ck_assert_int_eq(write(fd, bytes, size), size);
	return fd;
}

static void *map_as_code(int fd, size_t size, void *where)
{
	void *code = mmap(where, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | (where ? MAP_FIXED : 0),
			  fd, 0);
	ck_assert_ptr_ne(code, MAP_FAILED);
	return code;
}

static void walk_from(uint64_t pc)
{
	ucontext_t context;
	getcontext(&context);
	struct walk_input input = fixture_input(&fixture, &context);
	input.registers.values[REGISTER_PC] = pc;
	volatile uint64_t false_record[] = {0, 0xbad};
	input.registers.values[REGISTER_FP] = (uintptr_t)false_record;
	unwind(fixture.space, &input, &fixture.walk);
}

START_TEST(a_truncated_file_loses_its_symbols)
{
	AUTO(mapped_file_deinit) struct mapped_file zlib = map_zlib();
	AUTO_CLOSE int fd = file_with("zlib", zlib.bytes, zlib.size);
	struct image *image = image_from_file(fd, 0, "zlib", getpid());
	uint64_t address;
	ck_assert(image_find_symbol(image, "deflate", &address, NULL));
	ck_assert(!image_was_rewritten(image));

	ck_assert_int_eq(ftruncate(fd, 0), 0);
	size_t size;
	ck_assert_uint_eq(*image_bytes_at(image, address, &size), 0);
	ck_assert(image_was_rewritten(image));
	ck_assert_ptr_null(image_open_elf(image));
	ck_assert(!image_find_symbol(image, "no such symbol", &address, NULL));
	image_release(image);
}

START_TEST(a_library_is_rebuilt_from_memory)
{
	fixture_init(&fixture);
	const struct code_region *region = fixture_region(&fixture, dlsym(RTLD_NEXT, "deflate"));
	size_t size;
	void *bytes =
		loaded_elf_read(&fixture.process.memory, (uintptr_t)find_zlib().dli_fbase, &size);
	struct image *image = image_from_bytes(bytes, size, "zlib", getpid());

	uint64_t address;
	ck_assert(image_find_symbol(image, "deflate", &address, NULL));
	ck_assert_ptr_eq((void *)(address + region->bias), dlsym(RTLD_NEXT, "deflate"));
	ck_assert_pstr_eq(image_build_id(image), image_build_id(region->image));
	image_release(image);
	fixture_deinit(&fixture);
}

START_TEST(the_vdso_is_read_from_the_process)
{
	fixture_init(&fixture);
	const struct code_region *vdso =
		fixture_region(&fixture, (void *)getauxval(AT_SYSINFO_EHDR));
	uint64_t address;
	ck_assert_str_eq(image_path(vdso->image), "[vdso]");
	ck_assert(image_find_section(vdso->image, ".text", &address, NULL));
	fixture_deinit(&fixture);
}

START_TEST(processes_share_images_until_none_maps_them)
{
	fixture_init(&fixture);
	struct image *image = image_retain(fixture_region(&fixture, walk_from)->image);
	for (int trims = 1; trims <= 2; trims++) {
		address_space_destroy(fixture.space);
		for (int i = 0; i < trims; i++)
			image_pool_trim(fixture.pool);
		fixture.space = address_space_create(fixture.pool, live_mappings_create(getpid()));
		address_space_refresh(fixture.space, getpid());
		ck_assert_int_eq(fixture_region(&fixture, walk_from)->image == image, trims == 1);
	}
	image_release(image);
	fixture_deinit(&fixture);
}

static const char *path_of_leaf(uint64_t pc)
{
	walk_from(pc);
	const struct image *image = fixture.walk.frames.items[0].image;
	return image ? image_path(image) : "";
}

static void expect_walks_to_notice_changes(void)
{
	fixture_init(&fixture);
	AUTO(mapped_file_deinit) struct mapped_file zlib = map_zlib();
	AUTO_CLOSE int first = file_with("first", zlib.bytes, zlib.size);
	AUTO_CLOSE int second = file_with("second", zlib.bytes, zlib.size);
	void *code = map_as_code(first, zlib.size, NULL);
	while (strcmp(path_of_leaf((uintptr_t)code), "/memfd:first") != 0)
		continue;
	map_as_code(second, zlib.size, code);
	while (strcmp(path_of_leaf((uintptr_t)code), "/memfd:second") != 0)
		continue;

	uint64_t generation = address_space_generation(fixture.space);
	ck_assert(address_space_refresh(fixture.space, getpid()));
	ck_assert_uint_eq(address_space_generation(fixture.space), generation);
	fixture_deinit(&fixture);
}

START_TEST(walks_notice_new_and_replaced_code_by_themselves)
{
	expect_walks_to_notice_changes();
}

/* Plays a kernel before 6.11 by having this process's own ioctl calls fail. */
START_TEST(walks_notice_them_without_queries_too)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {COUNT_OF(filter), filter};
	ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
	expect_walks_to_notice_changes();
}

START_TEST(a_refresh_finds_new_code_among_many_mappings)
{
	for (int i = 0; i < 20000; i++)
		ck_assert_ptr_ne(mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
				 MAP_FAILED);
	fixture_init(&fixture);
	AUTO_CLOSE int fd = file_with("code", "x", 1);
	for (int i = 0; i < 3; i++) {
		void *code = map_as_code(fd, 1, NULL);
		ck_assert(address_space_refresh(fixture.space, getpid()));
		ck_assert_ptr_nonnull(fixture_region(&fixture, code));
	}
	fixture_deinit(&fixture);
}

START_TEST(code_outside_any_elf_file_is_generated)
{
	AUTO_CLOSE int fd = file_with("code", "not ELF", 7);
	void *in_memfd = map_as_code(fd, 7, NULL);
	void *anonymous = mmap(NULL, 7, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	fixture_init(&fixture);
	ck_assert(image_is_jit(fixture_region(&fixture, in_memfd)->image));
	ck_assert(image_is_jit(fixture_region(&fixture, anonymous)->image));
	ck_assert_uint_eq(fixture_region(&fixture, in_memfd)->bias, 0);
	fixture_deinit(&fixture);
}

START_TEST(maps_text_and_queries_agree)
{
	AUTO_CLOSE int fd = file_with("a b)\n\xff", "x", 1);
	map_as_code(fd, 1, NULL);
	AUTO(mapping_list_deinit) struct mapping_list asked = {0};
	AUTO(mapping_list_deinit) struct mapping_list parsed = {0};
	AUTO_FREE char *text = procfs_read(NULL, "self/maps");
	struct mapping_source *live = live_mappings_create(getpid());
	ck_assert(live->list(live, getpid(), MAPPINGS_OF_CODE, &asked));
	live->destroy(live);
	mapping_list_parse(&parsed, text, MAPPINGS_OF_CODE);

	size_t odd_names = 0;
	ck_assert_uint_ge(parsed.mappings.count, asked.mappings.count); /* it has [vsyscall] too */
	for (size_t i = 0; i < asked.mappings.count; i++) {
		const struct mapping *a = &asked.mappings.items[i], *b = &parsed.mappings.items[i];
		ck_assert_mem_eq(a, b, offsetof(struct mapping, name));
		ck_assert_str_eq(a->name, b->name);
		odd_names += strcmp(b->name, "/memfd:a b)\n\xff (deleted)") == 0;
	}
	ck_assert_uint_eq(odd_names, 1);
}

/* Hits the headers at both ends of the file as often as the unwind tables. */
static void damage(uint8_t *bytes, size_t size, uint64_t tables, struct random *random)
{
	const uint64_t spans[][2] = {
		{sizeof(Elf64_Ehdr) / 4, 700}, {size - 2000, 2000}, {tables, 16}, {tables, 7000}};
	for (uint64_t left = 1 + random_below(random, 40); left > 0; left--) {
		const uint64_t *span = spans[random_below(random, COUNT_OF(spans))];
		if (span[1] > 16 || random_below(random, 10) == 0)
			bytes[(span[0] + random_below(random, span[1])) % size] =
				random_next(random);
	}
}

START_TEST(corrupt_files_cost_only_frames)
{
	fixture_init(&fixture);
	struct image *sound = fixture_region(&fixture, dlsym(RTLD_NEXT, "deflate"))->image;
	uint64_t tables, text, text_size, found = 0;
	ck_assert(image_find_section(sound, ".eh_frame_hdr", &tables, NULL));
	ck_assert(image_find_section(sound, ".text", &text, &text_size));

	AUTO(mapped_file_deinit) struct mapped_file zlib = map_zlib();
	AUTO_FREE uint8_t *bytes = xcalloc(zlib.size, 1);
	struct random random = {2};
	for (int round = 0; round < 300; round++) {
		memcpy(bytes, zlib.bytes, zlib.size);
		damage(bytes, zlib.size, tables, &random);
		/* With a path, so that libunwind is let at it too. */
		char path[] = "/tmp/sprof-damaged-XXXXXX";
		AUTO_CLOSE int fd = mkstemp(path);
		ck_assert_int_eq(write(fd, bytes, zlib.size), zlib.size);
		uint8_t *code = map_as_code(fd, zlib.size, NULL);
		ck_assert(address_space_refresh(fixture.space, getpid()));
		for (int i = 0; i < 20; i++)
			walk_from((uintptr_t)code + text + random_below(&random, text_size));

		uint64_t address;
		size_t size;
		found += image_find_symbol(fixture_region(&fixture, code)->image, "deflate",
					   &address, NULL);
		void *rebuilt = loaded_elf_read(&fixture.process.memory, (uintptr_t)code, &size);
		image_release(image_from_bytes(rebuilt, size, "rebuilt", getpid()));
		munmap(code, zlib.size);
		unlink(path);
		image_pool_trim(fixture.pool);
	}
	ck_assert_uint_gt(found, 0);
	fixture_deinit(&fixture);
}

UNIT_SUITE(unwind_files, a_truncated_file_loses_its_symbols, a_library_is_rebuilt_from_memory,
	   the_vdso_is_read_from_the_process, processes_share_images_until_none_maps_them,
	   walks_notice_new_and_replaced_code_by_themselves, walks_notice_them_without_queries_too,
	   a_refresh_finds_new_code_among_many_mappings, code_outside_any_elf_file_is_generated,
	   maps_text_and_queries_agree, corrupt_files_cost_only_frames)
