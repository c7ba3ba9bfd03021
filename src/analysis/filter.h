/* Applies a view's filters to windows as they pass, for formats that do not wait for the end. */
#pragma once

#include "analysis/view.h"
#include "model/sink.h"

/*
 * Owns `inner`, and is `inner` if the view filters nothing. A thread goes by the name that it has
 * at the time. Memory levels and heap events pass untouched.
 */
struct sink *sink_filtered(struct sink *inner, const struct view *view);
