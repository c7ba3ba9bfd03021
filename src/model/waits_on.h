/* What the text of `waits_on` tells. sprof-jsonl(5) lists its forms. */
#pragma once

#include <stdbool.h>

/* A lock has a holder, whether or not that is known. */
bool wait_is_for_lock(const char *waits_on);
