/* The sink that merges runs into a profile. */
#pragma once

#include "analysis/profile.h"
#include "model/sink.h"

/* `keep` is a set of enum keep. The view's lists must outlive the profile. */
struct profile *profile_create(const struct view *view, unsigned keep);
/* Accepts NULL. */
void profile_destroy(struct profile *profile);
/* The profile is complete once this has finished. Destroying it destroys the profile. */
struct sink *profile_sink(struct profile *profile);
