#include "export/names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"

#include <ctype.h>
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
		return utf8_printable(place_file(place));
	AUTO_FREE char *location = xasprintf("%s:%d", short_path(place->path), place->line);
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

/* It has an extension, and is neither an option nor a number. */
static bool is_file_argument(const char *word, size_t length)
{
	const char *dot = memrchr(word, '.', length);
	return *word != '-' && dot && dot > word && isalpha((unsigned char)dot[1]);
}

char *brief_command(const char *command)
{
	int length = (int)strcspn(command, " ");
	const char *slash = memrchr(command, '/', (size_t)length),
		   *program = slash ? slash + 1 : command;
	const char *arguments = command + length, *file = arguments;
	while (*file && !is_file_argument(file + 1, strcspn(file + 1, " ")))
		file += 1 + strcspn(file + 1, " ");
	if (!*file)
		return utf8_printable(program);
	AUTO_FREE char *path = xstrndup(file + 1, strcspn(file + 1, " "));
	AUTO_FREE char *brief = xasprintf("%.*s%s %s%s", (int)(arguments - program), program,
					  file == arguments ? "" : " ...", path_tail(path, 2),
					  file + 1 + strlen(path));
	return utf8_printable(brief);
}

char *printable_source(const char *line)
{
	enum { TAB_WIDTH = 4 };
	AUTO_ARRAY ARRAY(char) spaced = {0};
	for (const char *letter = line; *letter; letter++) {
		do
			array_push(&spaced, *letter == '\t' ? ' ' : *letter);
		while (*letter == '\t' && spaced.count % TAB_WIDTH);
	}
	array_push(&spaced, '\0');
	return utf8_printable(spaced.items);
}

const char *group_title(enum group_by group)
{
	static const char *const titles[] = {[GROUP_FUNCTION] = "Function",
					     [GROUP_FILE] = "File",
					     [GROUP_PACKAGE] = "Package",
					     [GROUP_MODULE] = "Module",
					     [GROUP_PROGRAM] = "Program"};
	return titles[group];
}

const char *what_is_counted(const struct profile *profile)
{
	if (profile->view.metric == METRIC_RSS && profile->resident.given_back)
		return "growth of resident memory that stayed";
	static const char *const nouns[METRIC_COUNT] = {
		[METRIC_SAMPLES] = "samples",
		[METRIC_RSS] = "growth of resident memory",
		[METRIC_PEAK] = "sampled allocations",
		[METRIC_LIVE] = "live allocations",
		[METRIC_ALLOC] = "sampled allocations",
		[METRIC_LEAKED] = "leaked allocations",
		[METRIC_TASKS] = "tasks",
	};
	return nouns[profile->view.metric];
}
