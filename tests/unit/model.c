#include "unit.h"

#include "base/cleanup.h"
#include "model/run.h"

START_TEST(a_truncated_stack_is_not_its_whole_twin)
{
	AUTO(catalog_deinit) struct catalog catalog = {0};
	frame_id frames[] = {2, 1};
	stack_id whole = catalog_add_stack(&catalog, (struct stack){frames, 2, false});
	stack_id cut = catalog_add_stack(&catalog, (struct stack){frames, 2, true});
	ck_assert_uint_ne(whole, cut);
	struct stack stack = catalog_stack(&catalog, cut);
	ck_assert(stack.truncated);
	ck_assert_uint_eq(stack.depth, 2);
	ck_assert_mem_eq(stack.frames, frames, sizeof frames);
}
END_TEST

START_TEST(only_a_new_name_is_a_thread_change)
{
	AUTO(run_deinit) struct run run;
	run_init(&run);
	thread_id id = run_add_thread(&run, 10, 11, "a");
	ck_assert_uint_eq(run_add_thread(&run, 10, 11, NULL), id);
	run_add_thread(&run, 10, 11, "a");
	ck_assert_uint_eq(run.thread_changes.count, 1);
	run_add_thread(&run, 10, 11, "b\xff");
	ck_assert_uint_eq(run.thread_changes.count, 2);
	ck_assert_str_eq(run_thread(&run, id)->name, "b\ufffd");
}
END_TEST

START_TEST(a_language_needs_only_a_name)
{
	AUTO(catalog_deinit) struct catalog catalog = {0};
	char name[] = "forth";
	language_id id = catalog_add_language(&catalog, name);
	name[0] = 'n';
	ck_assert_uint_ne(catalog_add_language(&catalog, name), id);
	ck_assert_uint_eq(catalog_add_language(&catalog, "forth"), id);
	const struct language_info *language = catalog_language(&catalog, id);
	ck_assert_str_eq(language->name, "forth");
	ck_assert_str_eq(language->title, "forth");
	ck_assert(language->interpreted);
}
END_TEST

START_TEST(a_row_overrides_the_defaults_of_a_language)
{
	AUTO(catalog_deinit) struct catalog catalog = {0};
	ck_assert_uint_eq(catalog_add_language(&catalog, "native"), LANGUAGE_NATIVE);
	ck_assert_uint_eq(catalog_add_language(&catalog, NULL), LANGUAGE_UNKNOWN);
	ck_assert_uint_eq(catalog_add_language(&catalog, ""), LANGUAGE_UNKNOWN);
	ck_assert_uint_eq(language_set_count(&catalog.languages), LANGUAGE_FIRST_ADDED);
	ck_assert(
		!catalog_language(&catalog, catalog_add_language(&catalog, "kernel"))->interpreted);
}
END_TEST

UNIT_SUITE(model, a_language_needs_only_a_name, a_row_overrides_the_defaults_of_a_language,
	   a_truncated_stack_is_not_its_whole_twin, only_a_new_name_is_a_thread_change)
