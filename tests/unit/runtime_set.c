/* The set of runtimes, with a made-up language that lives in the test program itself. */
#include "unit.h"
#include "unwind_fixture.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/runtime_set.h"
#include "runtime/sanitizer.h"
#include "runtime/table.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static struct fixture fixture;
static struct diagnostics diagnostics;

/* How the made-up language behaves, and what was asked of it. */
static struct {
	struct image *image;
	enum attach_result attach_result;
	bool started;
	enum copy_result copy_result;
	bool torn_at_decode;
	uint64_t anchor;
	uint64_t memo;
	ARRAY(struct image *) probed;
	unsigned attaches, attached;
} fake;

static void *fake_probe(struct image *image)
{
	array_for_each (earlier, &fake.probed)
		ck_assert_msg(*earlier != image, "%s was probed again", image_path(image));
	array_push(&fake.probed, image_retain(image));
	return image == fake.image ? xstrdup("script") : NULL;
}

static enum attach_result fake_attach(struct runtime *runtime, const void *probed)
{
	fake.attaches++;
	fake.attached += fake.attach_result == ATTACH_DONE;
	runtime->state = (void *)probed;
	return fake.attach_result;
}

static bool fake_has_started(struct runtime *runtime)
{
	bool started = false;
	return memory_read(runtime->memory, (uintptr_t)&fake.started, &started, 1) && started;
}

static void fake_detach(struct runtime *runtime)
{
	ck_assert_str_eq(runtime->state, "script");
	fake.attached--;
}

static enum copy_result fake_copy(struct runtime *runtime, pid_t tid, bool held)
{
	(void)runtime, (void)tid, (void)held;
	return fake.copy_result;
}

static bool fake_decode(struct runtime *runtime, struct frame_list *frames)
{
	array_push(&frames->frames, (struct stack_frame){.language = "fake",
							 .function = runtime->state,
							 .memo = &fake.memo,
							 .anchor = fake.anchor});
	return !fake.torn_at_decode;
}

static bool fake_is_dispatch(const char *function)
{
	return strcmp(function, "fixture_walk") == 0;
}

static enum gil_state fake_gil(struct runtime *runtime, pid_t *inner_holder)
{
	(void)runtime;
	*inner_holder = getpid();
	return GIL_PRESENT;
}

static char *fake_thread_name(struct runtime *runtime, pid_t tid)
{
	return tid == getpid() ? xstrdup(runtime->state) : NULL;
}

static const struct runtime_ops fake_ops = {
	.language = "fake",
	.probe = fake_probe,
	.attach = fake_attach,
	.has_started = fake_has_started,
	.detach = fake_detach,
	.copy = fake_copy,
	.decode = fake_decode,
	.is_dispatch = fake_is_dispatch,
	.gil = fake_gil,
	.thread_name = fake_thread_name,
};

static void set_up(void)
{
	fixture_init(&fixture);
	fake.image = fixture_region(&fixture, set_up)->image;
}

static void tear_down(struct runtime_set *set)
{
	runtime_set_destroy(set);
	ck_assert_uint_eq(fake.attached, 0);
	array_for_each (image, &fake.probed)
		image_release(*image);
	array_deinit(&fake.probed);
	diagnostics_deinit(&diagnostics);
	fixture_deinit(&fixture);
}

static void update(struct runtime_set *set)
{
	runtime_set_update(set, fixture.space, getpid());
}

/* The made-up language is the second row, after a real one. */
static struct runtime_set *create_set(const struct runtime_ops *ops, bool mixed)
{
	const struct runtime_ops *const table[] = {runtime_table[0], ops, NULL};
	struct runtime_set *set = runtime_set_create_from(
		table, (struct runtime_options){
			       .pid = getpid(), .mixed = mixed, .diagnostics = &diagnostics});
	update(set);
	return set;
}

/* Maps an empty file with this name as code, and has the address space notice. */
static void *map_file_named(const char *name)
{
	char folder[] = "/tmp/sprof-runtime-XXXXXX", path[128];
	ck_assert_ptr_nonnull(mkdtemp(folder));
	snprintf(path, sizeof path, "%s/%s", folder, name);
	AUTO_FCLOSE FILE *file = fopen(path, "w+");
	ck_assert_ptr_nonnull(file);
	void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
	ck_assert_ptr_ne(code, MAP_FAILED);
	ck_assert(address_space_refresh(fixture.space, getpid()));
	unlink(path);
	rmdir(folder);
	ck_assert_ptr_nonnull(fixture_region(&fixture, code));
	return code;
}

START_TEST(each_file_is_probed_once)
{
	set_up();
	struct runtime_set *set = create_set(&fake_ops, false);
	size_t probes = fake.probed.count;
	ck_assert_uint_gt(probes, 2);
	map_file_named("new.so");
	update(set);
	ck_assert_uint_eq(fake.probed.count, probes + 1);

	/* Another process with the same files. Only its image for generated code is its own. */
	struct address_space *space =
		address_space_create(fixture.pool, live_mappings_create(getpid()));
	ck_assert(address_space_refresh(space, getpid()));
	SWAP(space, fixture.space);
	struct runtime_set *other = create_set(&fake_ops, false);
	ck_assert(runtime_set_found(other));
	for (size_t i = probes + 1; i < fake.probed.count; i++)
		ck_assert(image_is_jit(fake.probed.items[i]));
	runtime_set_destroy(other);
	address_space_destroy(space);
	tear_down(set);
}
END_TEST

START_TEST(a_runtime_is_read_once_it_has_started)
{
	set_up();
	fake.copy_result = COPY_TAKEN;
	struct runtime_set *set = create_set(&fake_ops, false);
	pid_t holder;
	ck_assert(runtime_set_found(set));
	ck_assert_int_eq(runtime_set_copy(set, getpid(), true).result, COPY_NO_FRAMES);
	ck_assert_int_eq(runtime_set_gil(set, &holder), GIL_UNKNOWN);
	ck_assert_ptr_null(runtime_set_thread_name(set, getpid()));

	fake.started = true;
	update(set);
	ck_assert_int_eq(runtime_set_gil(set, &holder), GIL_PRESENT);
	ck_assert_int_eq(holder, getpid());
	AUTO_FREE char *name = runtime_set_thread_name(set, getpid());
	ck_assert_str_eq(name, "script");

	struct frame_list list = {0};
	struct runtime_copy copy = runtime_set_copy(set, getpid(), true);
	for (int again = 0; again <= 1; again++)
		ck_assert(runtime_decode(&copy, NULL, &list));
	ck_assert_uint_eq(list.frames.count, 1);
	ck_assert_str_eq(list.frames.items[0].language, "fake");
	ck_assert_ptr_eq(list.frames.items[0].memo, &fake.memo);

	fake.torn_at_decode = true;
	ck_assert(!runtime_decode(&copy, NULL, &list));
	fake.copy_result = COPY_TORN;
	ck_assert_int_eq(runtime_set_copy(set, getpid(), false).result, COPY_TORN);
	ck_assert(!runtime_decode(&(struct runtime_copy){0}, NULL, &list));
	array_deinit(&list.frames);
	tear_down(set);
}
END_TEST

START_TEST(a_runtime_stays_attached_while_it_is_mapped)
{
	set_up();
	void *code = map_file_named("plugin.so");
	fake.image = fixture_region(&fixture, code)->image;
	fake.started = true;
	struct runtime_set *set = create_set(&fake_ops, false);
	map_file_named("other.so");
	update(set);
	ck_assert(fake.attaches == 1 && fake.attached == 1);

	munmap(code, 1);
	ck_assert(address_space_refresh(fixture.space, getpid()));
	update(set);
	ck_assert(!runtime_set_found(set));
	ck_assert_uint_eq(fake.attached, 0);
	tear_down(set);
}
END_TEST

START_TEST(only_an_attach_that_could_not_read_is_tried_again)
{
	set_up();
	fake.attach_result = ATTACH_RETRY;
	struct runtime_set *set = create_set(&fake_ops, false);
	fake.attach_result = ATTACH_UNSUPPORTED;
	for (int i = 0; i < 3; i++)
		update(set);
	ck_assert_uint_eq(fake.attaches, 2);
	ck_assert(!runtime_set_found(set));
	tear_down(set);
}
END_TEST

START_TEST(optional_hooks_may_be_missing)
{
	static const struct runtime_ops bare = {.probe = fake_probe,
						.attach = fake_attach,
						.has_started = fake_has_started,
						.detach = fake_detach};
	set_up();
	fake.started = true;
	struct runtime_set *set = create_set(&bare, true);
	pid_t holder;
	ck_assert_ptr_nonnull(runtime_set_at(set, 1));
	ck_assert_msg(!runtime_set_found(set), "its threads are sampled as native ones");
	ck_assert_int_eq(runtime_set_copy(set, getpid(), true).result, COPY_NO_FRAMES);
	ck_assert_int_eq(runtime_set_gil(set, &holder), GIL_UNKNOWN);
	ck_assert_ptr_null(runtime_set_thread_name(set, getpid()));
	tear_down(set);
}
END_TEST

/* The test's own frame stands for the evaluation loop, and fixture_walk for dispatch. */
START_TEST(frames_replace_the_native_one_that_runs_them)
{
	set_up();
	fake.started = true;
	fake.copy_result = COPY_TAKEN;
	struct runtime_set *set = create_set(&fake_ops, true);
	fixture_walk(&fixture);
	fake.anchor = fixture.walk.frames.items[1].sp;

	struct frame_list list = {0};
	struct runtime_copy copy = runtime_set_copy(set, getpid(), true);
	ck_assert(runtime_decode(&copy, &fixture.walk, &list));
	ck_assert_uint_eq(list.frames.count, fixture.walk.frames.count - 1);
	ck_assert_str_eq(list.frames.items[0].function, "script");
	ck_assert_ptr_eq(list.frames.items[1].native, &fixture.walk.frames.items[2]);
	ck_assert(list.frames.items[1].hides == fake_is_dispatch);
	array_deinit(&list.frames);
	tear_down(set);
}
END_TEST

START_TEST(a_sanitizer_is_recognised_when_it_is_mapped)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	const bool built_with_one = true;
#else
	const bool built_with_one = false;
#endif
	set_up();
	map_file_named("libasana.so");
	ck_assert(sanitizer_is_mapped(fixture.space, getauxval(AT_ENTRY)) == built_with_one);
	map_file_named("libasan.so.8");
	ck_assert(sanitizer_is_mapped(fixture.space, getauxval(AT_ENTRY)));
	tear_down(NULL);
}
END_TEST

UNIT_SUITE(runtime_set, each_file_is_probed_once, a_runtime_is_read_once_it_has_started,
	   a_runtime_stays_attached_while_it_is_mapped,
	   only_an_attach_that_could_not_read_is_tried_again, optional_hooks_may_be_missing,
	   frames_replace_the_native_one_that_runs_them,
	   a_sanitizer_is_recognised_when_it_is_mapped)
