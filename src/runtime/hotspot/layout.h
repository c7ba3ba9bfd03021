/* What sprof needs of HotSpot's types, in whichever place each version has it. */
#pragma once

#include "runtime/hotspot/tables.h"

enum { HOTSPOT_MOST_HEADER_BYTES = 512 }; /* of a type that is read in one piece */

struct hotspot_layout {
	struct {
		struct hotspot_field version, thread_count, call_stub_return, interpreter;
		struct hotspot_field code_heaps, heap, thread_list, first_thread, flags, flag_count;
		struct hotspot_field oop_base, oop_shift, klass_base, klass_shift, mirror_klass;
	} global;
	struct {
		struct hotspot_field block, pc_desc, const_method, pool, flag;
	} size;
	struct {
		struct hotspot_field blocked, klass_shift, anonymous_owner;
		struct hotspot_field colored_pointers;
	} constant;

	struct {
		struct hotspot_field length, items;
	} growable_array, thread_list;
	struct {
		struct hotspot_field memory, segment_map, segment_shift, start, end;
	} code_heap;
	struct {
		struct hotspot_field is_used;
	} block;
	struct {
		struct hotspot_field name, size, frame_size, frame_complete;
		struct hotspot_field code_begin, code_end;			  /* up to 22 */
		struct hotspot_field code_offset, data_offset;			  /* from 23 */
		struct hotspot_field mutable_data, mutable_size, relocation_size; /* from 25 */
	} blob;
	struct {
		struct hotspot_field method, compile_id, stubs, original_pc, pc_descs, metadata;
		struct hotspot_field deopt_handler, deopt_mh_handler, scopes;
		struct hotspot_field dependencies;		     /* up to 22 */
		struct hotspot_field immutable_data, immutable_size; /* from 23 */
	} nmethod;
	struct {
		struct hotspot_field pc, scope;
	} pc_desc;
	struct {
		struct hotspot_field buffer, end, size, description;
	} codelet;

	struct {
		struct hotspot_field const_method, access_flags, flags;
	} method;
	struct {
		struct hotspot_field pool, size, flags, code_size, name_index;
	} const_method;
	struct {
		struct hotspot_field holder, source_index;
	} pool;
	struct {
		struct hotspot_field name, super, pool, source_index, loader_data, loader;
		struct hotspot_field fields, field_count, field_stream;
	} klass;
	struct {
		struct hotspot_field length, body;
	} symbol;

	struct {
		struct hotspot_field os_thread, id, next, object, state, anchor, stack_base;
		struct hotspot_field stack_size, pending_monitor, waiting_monitor, owner_id;
		struct hotspot_field lock_stack;
	} thread;
	struct {
		struct hotspot_field sp, pc, fp, in_call_wrapper;
	} anchor;
	struct {
		struct hotspot_field top, base;
	} lock_stack;
	struct {
		struct hotspot_field object, owner, stack_locker;
	} monitor;
	struct {
		struct hotspot_field collections, is_collecting;
	} heap;
	struct {
		struct hotspot_field name, address;
	} flag;
};

/* Fills in all that there is. Returns the name of something that is needed and lacks, or NULL. */
const char *hotspot_layout_init(struct hotspot_layout *layout, const struct hotspot_tables *tables);
