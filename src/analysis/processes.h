/* The processes of a run, as they were last defined. */
#pragma once

#include "base/map.h"
#include "model/run.h"

/* struct run_process by pid. It points into the run, which must not change meanwhile. */
struct map latest_processes(const struct run *run);

/* Empty when unknown. `latest` is from latest_processes. */
const word_list *command_of(const struct run *run, const struct map *latest, int32_t pid);
/* A new string: the first word of that command without its folder, or else the process's name. */
char *command_name(const struct run *run, const struct map *latest, int32_t pid);
