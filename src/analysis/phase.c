#include "analysis/phase.h"

#include <strings.h>

static const char *const words[ANY_PHASE + 1] = {
	[ONLY_RUNNING] = "running",
	[ONLY_CPU] = "cpu",
	[ONLY_QUEUED] = "queued",
	[ONLY_WAITING] = "waiting",
};

phase_set phase_set_named(const char *word)
{
	for (phase_set phases = 1; phases <= ANY_PHASE; phases++)
		if (words[phases] && strcasecmp(words[phases], word) == 0)
			return phases;
	return 0;
}

const char *phase_set_word(phase_set phases)
{
	return words[phases] ? words[phases] : "";
}
