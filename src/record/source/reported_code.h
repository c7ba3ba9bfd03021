/*
 * The address space of a process that inherited events report on. A fork shares its parent's until
 * either maps more code, and the files are opened only for a first sample.
 */
#pragma once

#include "target/mappings.h"
#include "unwind/address_space.h"

struct reported_code;

/* For a program that has just begun, and has mapped nothing yet. */
struct reported_code *reported_code_create(pid_t pid, pid_t ancestor);
/* From /proc. Returns NULL if that cannot be read. */
struct reported_code *reported_code_read(pid_t pid, pid_t tid);
/* Both accept NULL. */
struct reported_code *reported_code_share(struct reported_code *code);
void reported_code_release(struct reported_code *code);

/* Replaces `*code` with a copy first, if it is shared. */
void reported_code_map(struct reported_code **code, pid_t pid, struct mapping mapping);
struct address_space *reported_code_space(struct reported_code *code, struct image_pool *images,
					  pid_t tid);
