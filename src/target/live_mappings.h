/* The mappings of a running process, from /proc. */
#pragma once

#include "target/mapping_source.h"

struct mapping_source *live_mappings_create(pid_t pid);
