#include "export/names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"

#include <string.h>

char *place_label(const struct place *place)
{
	AUTO_FREE char *label = NULL;
	if (place->line)
		label = xasprintf("%s (%s:%d)", place->function, place->path, place->line);
	else if (place_needs_path(place) && *place->path)
		label = xasprintf("%s (%s)", place->function, place->path);
	return utf8_printable(label ? label : place->function);
}

char *place_location(const struct place *place)
{
	if (!place->line)
		return utf8_printable(path_tail(*place->path ? place->path : place->module, 1));
	AUTO_FREE char *location = xasprintf("%s:%d", path_tail(place->path, 2), place->line);
	return utf8_printable(location);
}

char *thread_label(const struct profile *profile, thread_id id)
{
	const struct profile_thread *thread = profile_thread(profile, id);
	const char *name = profile_string(profile, thread->name);
	AUTO_FREE char *label = xasprintf("%s (%s%d)", *name ? name : "thread",
					  thread->tid ? "" : "of ", thread->tid ?: thread->pid);
	return utf8_printable(label);
}

char *profile_title(const struct profile *profile)
{
	if (profile->command)
		return utf8_printable(profile_string(profile, profile->command));
	return profile->pid ? xasprintf("process %d", profile->pid) : xstrdup("profile");
}

const char *path_tail(const char *path, int count)
{
	for (const char *letter = path + strlen(path); letter > path; letter--)
		if (letter[-1] == '/' && --count == 0)
			return letter;
	return path;
}

const char *what_is_counted(const struct profile *profile)
{
	static const char *const nouns[METRIC_COUNT] = {
		[METRIC_SAMPLES] = "samples",		[METRIC_RSS] = "growth of resident memory",
		[METRIC_PEAK] = "sampled allocations",	[METRIC_LIVE] = "live allocations",
		[METRIC_ALLOC] = "sampled allocations",
	};
	return nouns[profile->view.metric];
}
