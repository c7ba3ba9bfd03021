/* Each test file ends with UNIT_SUITE, which adds its tests to the one runner. */
#pragma once

#include <check.h>

/* UNIT_SUITE(interner, ids_are_dense, keys_never_move) */
#define UNIT_SUITE(name, ...)                                                                      \
	__attribute__((constructor)) static void add_suite_##name(void)                            \
	{                                                                                          \
		unit_add_suite(#name, (const TTest *[]){__VA_ARGS__, NULL});                       \
	}

/* A test that runs `count` times, each in a process of its own, with _i from 0. */
#define UNIT_LOOP(test, count)                                                                     \
	__attribute__((constructor)) static void add_loop_##test(void)                             \
	{                                                                                          \
		unit_add_loop(test, count);                                                        \
	}

void unit_add_suite(const char *name, const TTest *const tests[]);
void unit_add_loop(const TTest *test, int count);
