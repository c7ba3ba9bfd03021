/* How much of a profile lies in code without names, and in which modules. */
#pragma once

#include "analysis/profile.h"

struct unnamed_module {
	const char *path;
	const char *why; /* and what to do */
	uint64_t amount;
};

struct unnamed_code {
	struct cost total; /* of all stacks that were looked at, in the view's metric */
	uint64_t amount;
	ARRAY(struct unnamed_module) modules; /* the largest first */
};

/*
 * A stack counts if its leaf has no name. So does one whose leaf is in the C library, as every wait
 * is, if the code that called the library has none.
 */
struct unnamed_code find_unnamed_code(const struct profile *profile, bool only_on_cpu);
void unnamed_code_deinit(struct unnamed_code *code);
