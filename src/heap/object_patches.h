/* Puts the shim's wrappers into Python's tables of allocators, and takes them out again. */
#pragma once

#include "heap/hooks.h"
#include "heap/writable_memory.h"

/* `hooks` is the address of the shim's table in each of these. */

/* Whether the shim knows the interpreter's tables already, from an earlier recording or a fork. */
bool object_patches_are_planned(const struct writable_memory *target, uint64_t hooks);
/* Tells the shim what its wrappers are to call. */
void object_patches_plan(const struct writable_memory *target, uint64_t hooks,
			 const struct object_allocators *found);
/* Returns false if a table has allocators that are neither the planned ones nor the wrappers. */
bool object_patches_apply(const struct writable_memory *target, uint64_t hooks);
void object_patches_remove(const struct writable_memory *target, uint64_t hooks);
bool object_patches_show_shutdown(const struct writable_memory *target, uint64_t hooks);
/* For a program that goes on after its interpreter has ended. */
void object_patches_ignore_shutdown(const struct writable_memory *target, uint64_t hooks);
