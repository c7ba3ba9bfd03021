/* Reads a target's dicts and instances. A lookup gives 0 for what is not there. */
#pragma once

#include "base/array.h"
#include "runtime/python/objects.h"

/* `key` is ASCII. */
uint64_t python_dict_get(struct python_memory target, uint64_t dict, const char *key);
/* For a dict whose keys are ints from 0 to 2^61 - 2, which are their own hashes. */
uint64_t python_dict_get_number(struct python_memory target, uint64_t dict, uint64_t key);
/* For a key that is known by its address. */
uint64_t python_dict_get_object(struct python_memory target, uint64_t dict, uint64_t key);
/* How many items it has. */
uint64_t python_dict_size(struct python_memory target, uint64_t dict);

struct dict_item {
	uint64_t key, value;
};

typedef ARRAY(struct dict_item) dict_item_list;

/* Replaces `items` with those of the first `entry_limit` entries that are in use, in order. */
void python_dict_items(struct python_memory target, uint64_t dict, size_t entry_limit,
		       dict_item_list *items);

/* A name that is looked up often. Once it has been found, it is known by its string's address. */
struct python_key {
	const char *text;
	uint64_t string; /* 0 at first */
};

uint64_t python_dict_get_key(struct python_memory target, uint64_t dict, struct python_key *key);
/* Where the attribute is kept, in an instance of a class that is written in Python. */
uint64_t python_attribute_slot(struct python_memory target, uint64_t object,
			       struct python_key *name);
/* The value of an instance's own attribute. */
uint64_t python_attribute(struct python_memory target, uint64_t object, struct python_key *name);

/* The dict that holds a module's globals. */
uint64_t python_module_dict(struct python_memory target, uint64_t module);
