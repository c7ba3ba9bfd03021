/* Walks of a process that /proc lacks: the test's own stack, as a core file would give it. */
#include "unit.h"
#include "unwind_fixture.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/macros.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { NO_SUCH_PID = INT_MAX, DEPTH = 10 };

struct saved_process {
	struct mapping_source source;
	struct mapping_list mappings;
	struct memory memory;
	const char *withheld; /* the name of a mapping that is not there yet, or NULL */
	unsigned destroyed;
};

static struct saved_process *saved_of(struct mapping_source *source)
{
	return CONTAINER_OF(source, struct saved_process, source);
}

static bool is_withheld(const struct saved_process *saved, const struct mapping *mapping)
{
	return saved->withheld && strcmp(mapping->name, saved->withheld) == 0;
}

static bool list_saved(struct mapping_source *source, pid_t tid, enum mapping_filter filter,
		       struct mapping_list *list)
{
	(void)filter;
	ck_assert_int_eq(tid, NO_SUCH_PID);
	array_for_each (mapping, &saved_of(source)->mappings.mappings)
		if (!is_withheld(saved_of(source), mapping))
			mapping_list_add(list, *mapping);
	return true;
}

static bool query_saved(struct mapping_source *source, pid_t tid, struct mapping_query *queries,
			size_t count)
{
	(void)tid;
	for (struct mapping_query *query = queries; query < queries + count; query++) {
		query->answer = MAPPING_ABSENT;
		array_for_each (mapping, &saved_of(source)->mappings.mappings)
			if (query->address >= mapping->start && query->address < mapping->end &&
			    !is_withheld(saved_of(source), mapping))
				*query = (struct mapping_query){query->address, MAPPING_FOUND,
								*mapping};
	}
	return true;
}

static int64_t unknown_size(struct mapping_source *source, pid_t tid)
{
	(void)source, (void)tid;
	return 0;
}

static bool never_ended(struct mapping_source *source, pid_t tid)
{
	(void)source, (void)tid;
	return false;
}

static int locate_by_name(struct mapping_source *source, pid_t tid, const struct mapping *mapping,
			  struct stat *status)
{
	(void)source, (void)tid;
	ck_assert_int_eq(stat(mapping->name, status), 0);
	return open(mapping->name, O_RDONLY | O_CLOEXEC);
}

static int duplicate(struct mapping_source *source, int located)
{
	(void)source;
	return fcntl(located, F_DUPFD_CLOEXEC, 0);
}

static size_t read_nothing(const struct memory *memory, const struct memory_range *ranges,
			   size_t count)
{
	(void)memory, (void)ranges, (void)count;
	return 0;
}

static const struct memory *saved_memory(struct mapping_source *source, pid_t tid)
{
	(void)tid;
	return &saved_of(source)->memory;
}

static void read_saved_owner(pid_t pid, pid_t *inner_pid, uid_t *uid)
{
	*inner_pid = pid;
	*uid = geteuid();
}

static void destroy_saved(struct mapping_source *source)
{
	mapping_list_deinit(&saved_of(source)->mappings);
	saved_of(source)->destroyed++;
}

static struct fixture fixture;
static struct saved_process saved;
static struct stack_copy copy;
static struct walk_input input;

/* Leaves the walk of the live process in the fixture, to compare with. */
static OWN_FRAME void save_process(int depth)
{
	if (depth > 0) {
		save_process(depth - 1);
		KEEP_FRAME();
		return;
	}
	ucontext_t context;
	getcontext(&context);
	input = fixture_input(&fixture, &context);
	unwind(fixture.space, &input, &fixture.walk);
	uint64_t sp = input.registers.values[REGISTER_SP];
	size_t size = fixture.walk.stack_end - sp;
	void *bytes = xcalloc(size, 1);
	ck_assert(memory_read(input.memory, sp, bytes, size));
	copy = (struct stack_copy){sp, bytes, size};
	input = (struct walk_input){.tid = NO_SUCH_PID,
				    .registers = input.registers,
				    .copies = &copy,
				    .copy_count = 1,
				    .memory = &saved.memory};

	saved = (struct saved_process){
		.source = {.pid = NO_SUCH_PID,
			   .list = list_saved,
			   .query = query_saved,
			   .code_size = unknown_size,
			   .thread_has_ended = never_ended,
			   .locate_file = locate_by_name,
			   .open_file = duplicate,
			   .memory = saved_memory,
			   .read_owner = read_saved_owner,
			   .destroy = destroy_saved},
		.memory = {read_nothing},
	};
	struct mapping_source *live = live_mappings_create(getpid());
	ck_assert(live->list(live, getpid(), MAPPINGS_OF_CODE, &saved.mappings));
	live->destroy(live);
}

static void assert_same_walk(const struct walk *walk, const struct walk *expected)
{
	ck_assert_int_eq(walk->end, WALK_ROOT);
	ck_assert_uint_gt(walk->frames.count, DEPTH);
	ck_assert_uint_eq(walk->frames.count, expected->frames.count);
	for (size_t i = 0; i < walk->frames.count; i++) {
		const struct native_frame *a = &walk->frames.items[i];
		const struct native_frame *b = &expected->frames.items[i];
		ck_assert_str_eq(image_path(a->image), image_path(b->image));
		ck_assert_uint_eq(a->address, b->address);
	}
}

static void walk_saved_process(bool program_comes_late)
{
	fixture_init(&fixture);
	save_process(DEPTH);
	AUTO_FREE const void *bytes = copy.bytes;
	struct image_pool *pool = image_pool_create();
	struct address_space *space = address_space_create(pool, &saved.source);
	if (program_comes_late)
		saved.withheld = image_path(fixture.walk.frames.items[0].image);
	ck_assert(address_space_refresh(space, NO_SUCH_PID));
	saved.withheld = NULL;

	struct walk walk = {0};
	uint64_t generation = address_space_generation(space);
	unwind(space, &input, &walk);
	assert_same_walk(&walk, &fixture.walk);
	ck_assert_uint_eq(address_space_generation(space), generation + program_comes_late);

	array_deinit(&walk.frames);
	address_space_destroy(space);
	ck_assert_uint_eq(saved.destroyed, 1);
	image_pool_destroy(pool);
	fixture_deinit(&fixture);
}

START_TEST(a_saved_process_gives_the_frames_of_the_live_one)
{
	walk_saved_process(false);
}
END_TEST

START_TEST(a_walk_asks_its_source_about_unknown_code)
{
	walk_saved_process(true);
}
END_TEST

UNIT_SUITE(unwind_mapping_source, a_saved_process_gives_the_frames_of_the_live_one,
	   a_walk_asks_its_source_about_unknown_code)
