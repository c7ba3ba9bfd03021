/* Refuses, with the reason, a recording that could not give what the options ask for. */
#pragma once

#include "cli/record_options.h"

/* Before anything is launched. */
bool prerequisites_check_host(const struct record_options *options, struct error *error);
/* `id` is any thread of the target, or a command that has yet to exec. Sets `settings->pid`. */
bool prerequisites_check_target(struct record_settings *settings, pid_t id, struct error *error);
