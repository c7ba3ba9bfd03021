/* What the kernel has charged to a process, or to the children that it has collected. */
#pragma once

#include <stdint.h>

enum usage_kind {
	USAGE_USER_USEC,
	USAGE_SYSTEM_USEC,
	USAGE_MINOR_FAULTS,
	USAGE_MAJOR_FAULTS,
	USAGE_KINDS,
};

struct resource_usage {
	int64_t totals[USAGE_KINDS];
};

static inline int64_t resource_usage_cpu_usec(const struct resource_usage *usage)
{
	return usage->totals[USAGE_USER_USEC] + usage->totals[USAGE_SYSTEM_USEC];
}
