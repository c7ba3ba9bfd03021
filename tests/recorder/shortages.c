/* sprof runs out of descriptors or memory during a recording. */
#include "recorded.h"

#include <errno.h>

static const int shortages[] = {EMFILE, ENFILE, ENOMEM};
static int shortage;
static struct scripted_thread *leader;

static void opens_fail(void)
{
	fail_opens(shortage);
}

static void work_moves_to_a_new_thread(void)
{
	thread_start("worker", render);
	thread_exit(leader);
}

START_TEST(a_shortage_fails_the_recording_and_is_not_the_targets_end)
{
	shortage = shortages[_i];
	leader = thread_start("leader", compute);
	script_at(SLOT(30), opens_fail);
	script_at(SLOT(30), work_moves_to_a_new_thread);
	ck_assert(!record_to_failure().target_ended);
	ck_assert_uint_ge(SAMPLES(.leaf = "compute"), 30);
	ck_assert_uint_le(SAMPLES(.thread = "leader"), 31);
}
END_TEST

UNIT_LOOP(a_shortage_fails_the_recording_and_is_not_the_targets_end, COUNT_OF(shortages))
