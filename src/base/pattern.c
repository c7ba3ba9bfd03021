#include "base/pattern.h"

#include "base/alloc.h"
#include "base/cleanup.h"

bool pattern_list_add(pattern_list *patterns, const char *text, struct error *error)
{
	if (!*text)
		return error_set(error, "it is empty");
	AUTO_FREE regex_t *compiled = xcalloc(1, sizeof *compiled);
	int status = regcomp(compiled, text, REG_EXTENDED | REG_NOSUB);
	if (status != 0) {
		char cause[256];
		regerror(status, compiled, cause, sizeof cause);
		return error_set(error, "%s", cause);
	}
	array_push(patterns, (struct pattern){text, TAKE(compiled)});
	return true;
}

void pattern_list_deinit(pattern_list *patterns)
{
	array_for_each (pattern, patterns) {
		regfree(pattern->compiled);
		free(pattern->compiled);
	}
	array_deinit(patterns);
}

bool pattern_list_matches(const pattern_list *patterns, const char *text)
{
	array_for_each (pattern, patterns)
		if (*text && regexec(pattern->compiled, text, 0, NULL, 0) == 0)
			return true;
	return false;
}
