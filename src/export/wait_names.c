#include "export/wait_names.h"

#include "analysis/phase.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/text/fit.h"

char *brief_wait(const char *waits_on)
{
	enum { WIDEST_WAIT = 120 };
	AUTO_FREE char *printable = utf8_printable(waits_on);
	return (*printable == '/' ? fit_location : fit_start)(printable, WIDEST_WAIT);
}

char *wait_label(const struct catalog *catalog, string_id waits_on, string_id syscall)
{
	if (waits_on)
		return brief_wait(catalog_string(catalog, waits_on));
	AUTO_FREE char *call = brief_wait(catalog_string(catalog, syscall));
	return syscall ? xasprintf("in %s", call) : xstrdup("[not known]");
}

char *state_label(const struct catalog *catalog, const struct activity *activity)
{
	if (phase_of(activity) != PHASE_WAITING)
		return xstrdup(activity->queued ? "queued for a CPU" : "running");
	AUTO_FREE char *call = brief_wait(catalog_string(catalog, activity->syscall));
	AUTO_FREE char *what = brief_wait(catalog_string(catalog, activity->waits_on));
	return xasprintf("waiting%s%s%s%s", *call ? " in " : "", call, *what ? " on " : "", what);
}
