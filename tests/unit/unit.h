/* Each test file ends with UNIT_SUITE, which adds its tests to the one runner. */
#pragma once

#include <check.h>

/* UNIT_SUITE(interner, ids_are_dense, keys_never_move) */
#define UNIT_SUITE(name, ...)                                                                      \
	__attribute__((constructor)) static void add_suite_##name(void)                            \
	{                                                                                          \
		unit_add_suite(#name, (const TTest *[]){__VA_ARGS__, NULL});                       \
	}

void unit_add_suite(const char *name, const TTest *const tests[]);
