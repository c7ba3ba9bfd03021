/* Refuses, with the reason, a recording that could not give what the options ask for. */
#pragma once

#include "cli/record_options.h"

/* Before anything is launched. It also loads the kernel's symbols, if they are wanted. */
bool prerequisites_check_host(struct record_options *options, struct error *error);
/* A command has yet to exec. The ids of threads become those of their processes, each once. */
bool prerequisites_check_targets(struct record_settings *settings, struct error *error);
