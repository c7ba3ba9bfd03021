#include "unit.h"

#include "target/procfs.h"
#include "target/syscalls.h"

#include <sys/syscall.h>

START_TEST(a_name_cannot_pass_for_the_fields_of_stat)
{
	const char *stat = "12 (a) R 9\n(b) S 34 56";
	ck_assert_str_eq(procfs_stat_field(stat, 3), "S 34 56");
	ck_assert_str_eq(procfs_stat_field(stat, 5), "56");
	ck_assert_ptr_null(procfs_stat_field(stat, 6));
}
END_TEST

START_TEST(status_keys_match_whole_and_at_the_start_of_a_line)
{
	const char *status = "Name:\tPid: 1\nPPid:\t2\nPid:\t3\n";
	ck_assert_int_eq(procfs_status_number(status, "Pid"), 3);
	ck_assert_int_eq(procfs_status_number(status, "PP"), -1);
}
END_TEST

START_TEST(only_calls_that_did_nothing_are_restarted)
{
	ck_assert(syscall_fails_on_stop(SYS_epoll_pwait));
	ck_assert(!syscall_fails_on_stop(SYS_close));
	ck_assert(!syscall_fails_on_stop(-1));
	ck_assert(syscall_resumes_unseen(SYS_futex));
	ck_assert(!syscall_resumes_unseen(SYS_epoll_pwait));
	ck_assert_ptr_null(syscall_name(100000));
}
END_TEST

UNIT_SUITE(target, a_name_cannot_pass_for_the_fields_of_stat,
	   status_keys_match_whole_and_at_the_start_of_a_line,
	   only_calls_that_did_nothing_are_restarted)
