/* Takes the settings apart, once. No other file of the recorder asks for the mode. */
#pragma once

#include "record/settings.h"
#include "record/source/config.h"

struct sampler_config mode_sampler_config(const struct record_settings *settings);
/* For `early_events`, once the selection holds a command that has yet to exec. */
struct inherited_events *mode_attach_early_events(const struct record_settings *settings);
/* Fills in what every run states of its target and its settings. `target` may be NULL. */
void mode_describe_run(const struct record_settings *settings, const struct process *target,
		       struct run *header);
