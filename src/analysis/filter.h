/* Applies a view's filters to windows as they pass, for formats that do not wait for the end. */
#pragma once

#include "analysis/view.h"
#include "model/sink.h"

/*
 * Takes over `inner`, and returns it as it is if the view changes nothing. Threads, processes and
 * generated code go by their names at the time of each window. Memory levels and heap events are
 * not left out.
 */
struct sink *sink_filtered(struct sink *inner, const struct view *view);
