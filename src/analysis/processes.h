/* The processes of a run, as they were last defined. */
#pragma once

#include "base/map.h"
#include "model/run.h"

/* struct run_process by pid. It points into the run, which must not change meanwhile. */
struct map latest_processes(const struct run *run);

/* A new string: the words, with spaces between them. */
char *joined_words(const word_list *words);
