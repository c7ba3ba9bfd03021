/* How a core file came about, and what it lacks. */
#pragma once

#include "core/core_file.h"
#include "model/diagnostics.h"
#include "model/run.h"

/* All but the path. It has a signal only if that ended the process. */
struct core_origin core_origin_of(const struct core_file *core);

/* Gives notices of what was cut off, left out or damaged. */
void core_report_state(const struct core_file *core, struct diagnostics *diagnostics);
