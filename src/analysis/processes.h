/* The commands of a run's processes, as they were last defined. */
#pragma once

#include "model/run.h"

/* Empty when unknown. `latest` is from latest_processes. */
const word_list *command_of(const struct run *run, const struct map *latest, int32_t pid);
/* A new string: the first word of that command without its folder, or else the process's name. */
char *command_name(const struct run *run, const struct map *latest, int32_t pid);
