/* What --mode heap sets up before the recording. */
#pragma once

#include "base/error.h"
#include "record/settings.h"

struct collector;

/*
 * Before the launch, while sprof has one thread. `program` is the file that will be executed;
 * one that cannot load the shim is refused. To attach it is NULL, and nothing can fail.
 */
struct heap_channel *heap_channel_create(const char *program,
					 const struct record_settings *settings,
					 struct error *error);
/* After the recording. From then on the shim costs the program next to nothing. Accepts NULL. */
void heap_channel_destroy(struct heap_channel *channel);

/* The command's whole environment; the channel owns it. */
char *const *heap_channel_environment(const struct heap_channel *channel);
struct collector *heap_channel_collector(struct heap_channel *channel);
