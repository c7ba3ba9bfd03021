/*
 * The offsets of CRuby's structures on 64-bit Linux. Those that move between patch releases or
 * with the C library are found in the process, and kept in struct ruby_vm.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The same in every version. */
enum {
	RUBY_WORD = 8,
	RUBY_LIST_PREVIOUS_AT = 8,
	RUBY_OBJECT_CLASS_AT = 8,

	RUBY_VM_RACTORS_AT = 8,
	RUBY_VM_RACTOR_COUNT_AT = 24,
	RUBY_VM_MAIN_RACTOR_AT = 32,
	RUBY_VM_MAIN_THREAD_AT = 40,
	RUBY_VM_LOCK_AT = 48, /* a mutex, and then the ractor that holds it */

	RUBY_THREAD_RACTOR_AT = 24, /* a thread starts with its node in that ractor's list */
	RUBY_THREAD_VM_AT = 32,
};

/* Where a class has its name, and a singleton class its object. */
enum ruby_class_storage { RUBY_IN_IVAR_TABLE, RUBY_IN_SHAPED_IVARS, RUBY_IN_CLASS };

struct ruby_layout {
	unsigned major, minor;
	unsigned frame_size;
	bool has_fixed_slots;	 /* an embedded string's length is among its flags */
	bool has_shared_threads; /* M:N, which came with a new scheduler */
	bool fills_frames_late;	 /* its YJIT pushes a control frame first */
	uint64_t nil;
	struct {
		unsigned native; /* 0 if the thread itself has the fields of `native` */
		unsigned context, ready_node;
		unsigned name; /* give or take a word or two */
	} thread;
	struct {
		unsigned pthread, tid, condition, running_thread;
	} native;
	struct {
		unsigned line_table, parent;
	} body; /* of an iseq */
	struct {
		enum ruby_class_storage storage;
		unsigned path, attached;
		uint64_t singleton_flag;
	} class;
};

/* NULL for a version that is not known. */
const struct ruby_layout *ruby_layout_of(unsigned major, unsigned minor);

extern const char ruby_known_versions[];
