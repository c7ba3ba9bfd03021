/* The command line of a core file's process. */
#pragma once

#include "core/core_file.h"
#include "model/run.h"

/* Fills an empty list: from the stack if that is in the core, or else with its first 79 bytes. */
void core_read_command(const struct core_file *core, word_list *command);
