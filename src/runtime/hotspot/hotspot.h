/* HotSpot, the JVM of OpenJDK. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops hotspot_ops;
