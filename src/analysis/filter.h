/* Applies a view's filters to windows as they pass, for formats that do not wait for the end. */
#pragma once

#include "analysis/view.h"
#include "model/sink.h"

/*
 * Takes over `inner`, and returns it as it is if the view filters nothing. --thread is matched
 * against a thread's name at the time of each window. Memory levels and heap events pass
 * unfiltered.
 */
struct sink *sink_filtered(struct sink *inner, const struct view *view);
