/* Finds objects by their type, on the lists of the garbage collector. It reads the whole heap. */
#pragma once

#include "runtime/python/inspector.h"

/*
 * Appends the objects, each once. Returns false if the lists changed so much that some may be
 * missing. A free-threaded build has no such lists.
 */
bool gc_objects_find(struct inspector *inspector, uint64_t interpreter, enum object_kind kind,
		     address_list *objects);
