/* Takes the settings apart, once. No other file of the recorder asks for the mode. */
#pragma once

#include "record/settings.h"
#include "record/source/config.h"

struct sampler_config mode_sampler_config(const struct record_settings *settings);
/* Fills in what every run states of its target and its settings. `command` is the target's own. */
void mode_describe_run(const struct record_settings *settings, const word_list *command,
		       struct run *header);
