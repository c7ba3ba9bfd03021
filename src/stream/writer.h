/* The sink that writes runs as the JSONL stream of sprof-jsonl(5). */
#pragma once

#include "model/sink.h"
#include "stream/output.h"

/*
 * Owns the output, flushes it after each window and commits it when the sink finishes. A live
 * stream is published as soon as its first run begins.
 */
struct sink *writer_create(struct output *output, bool live);
