#include "runtime/hotspot/layout.h"

#include "base/macros.h"

#define NEEDED(member, names)                                                                      \
	{                                                                                          \
		offsetof(struct hotspot_layout, member), names, true                               \
	}
#define OPTIONAL(member, names)                                                                    \
	{                                                                                          \
		offsetof(struct hotspot_layout, member), names, false                              \
	}

static const struct {
	size_t place;
	const char *names;
	bool is_needed;
} rows[] = {
	NEEDED(global.version, "Abstract_VM_Version::_vm_major_version"),
	NEEDED(global.thread_count, "Threads::_number_of_threads"),
	NEEDED(global.call_stub_return, "StubRoutines::_call_stub_return_address"),
	NEEDED(global.interpreter, "AbstractInterpreter::_code"),
	NEEDED(global.code_heaps, "CodeCache::_heaps"),
	NEEDED(global.heap, "Universe::_collectedHeap"),
	OPTIONAL(global.thread_list, "ThreadsSMRSupport::_java_thread_list"),
	OPTIONAL(global.first_thread, "Threads::_thread_list"),
	NEEDED(global.flags, "JVMFlag::flags"),
	NEEDED(global.flag_count, "JVMFlag::numFlags"),
	NEEDED(global.oop_base, "CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::"
				"_narrow_oop._base"),
	NEEDED(global.oop_shift, "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|"
				 "Universe::_narrow_oop._shift"),
	NEEDED(global.klass_base,
	       "CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|"
	       "Universe::_narrow_klass._base"),
	NEEDED(global.klass_shift,
	       "CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|"
	       "Universe::_narrow_klass._shift"),
	NEEDED(global.mirror_klass, "java_lang_Class::_klass_offset"),

	NEEDED(size.block, "sizeof HeapBlock"),
	NEEDED(size.pc_desc, "sizeof PcDesc"),
	NEEDED(size.const_method, "sizeof ConstMethod"),
	NEEDED(size.pool, "sizeof ConstantPool"),
	NEEDED(size.flag, "sizeof JVMFlag"),

	NEEDED(constant.blocked, "_thread_blocked"),
	OPTIONAL(constant.klass_shift, "markWord::klass_shift"),
	OPTIONAL(constant.anonymous_owner, "ObjectMonitor::ANONYMOUS_OWNER"),
	OPTIONAL(constant.colored_pointers, "ZGlobalsForVMStructs::_ZPointerLoadShift"),

	NEEDED(growable_array.length, "GrowableArrayBase::_len|GenericGrowableArray::_len"),
	NEEDED(growable_array.items, "GrowableArray<int>::_data"),
	OPTIONAL(thread_list.length, "ThreadsList::_length"),
	OPTIONAL(thread_list.items, "ThreadsList::_threads"),
	NEEDED(code_heap.memory, "CodeHeap::_memory"),
	NEEDED(code_heap.segment_map, "CodeHeap::_segmap"),
	NEEDED(code_heap.segment_shift, "CodeHeap::_log2_segment_size"),
	NEEDED(code_heap.start, "VirtualSpace::_low_boundary"),
	NEEDED(code_heap.end, "VirtualSpace::_high_boundary"),
	NEEDED(block.is_used, "HeapBlock::Header::_used"),

	NEEDED(blob.name, "CodeBlob::_name"),
	NEEDED(blob.size, "CodeBlob::_size"),
	NEEDED(blob.frame_size, "CodeBlob::_frame_size"),
	NEEDED(blob.frame_complete, "CodeBlob::_frame_complete_offset"),
	OPTIONAL(blob.code_begin, "CodeBlob::_code_begin"),
	OPTIONAL(blob.code_end, "CodeBlob::_code_end"),
	OPTIONAL(blob.code_offset, "CodeBlob::_code_offset"),
	NEEDED(blob.data_offset, "CodeBlob::_data_offset"),
	OPTIONAL(blob.mutable_data, "CodeBlob::_mutable_data"),
	OPTIONAL(blob.mutable_size, "CodeBlob::_mutable_data_size"),
	OPTIONAL(blob.relocation_size, "CodeBlob::_relocation_size"),

	NEEDED(nmethod.method, "nmethod::_method|CompiledMethod::_method"),
	NEEDED(nmethod.compile_id, "nmethod::_compile_id"),
	NEEDED(nmethod.stubs, "nmethod::_stub_offset"),
	NEEDED(nmethod.original_pc, "nmethod::_orig_pc_offset"),
	NEEDED(nmethod.pc_descs, "nmethod::_scopes_pcs_offset"),
	OPTIONAL(nmethod.metadata, "nmethod::_metadata_offset"),
	NEEDED(nmethod.deopt_handler,
	       "nmethod::_deopt_handler_offset|CompiledMethod::_deopt_handler_begin"),
	OPTIONAL(nmethod.deopt_mh_handler,
		 "nmethod::_deopt_mh_handler_offset|CompiledMethod::_deopt_mh_handler_begin"),
	NEEDED(nmethod.scopes, "nmethod::_scopes_data_offset|CompiledMethod::_scopes_data_begin"),
	OPTIONAL(nmethod.dependencies, "nmethod::_dependencies_offset"),
	OPTIONAL(nmethod.immutable_data, "nmethod::_immutable_data"),
	OPTIONAL(nmethod.immutable_size, "nmethod::_immutable_data_size"),
	NEEDED(pc_desc.pc, "PcDesc::_pc_offset"),
	NEEDED(pc_desc.scope, "PcDesc::_scope_decode_offset"),
	NEEDED(codelet.buffer, "StubQueue::_stub_buffer"),
	NEEDED(codelet.end, "StubQueue::_queue_end"),
	NEEDED(codelet.size, "InterpreterCodelet::_size"),
	NEEDED(codelet.description, "InterpreterCodelet::_description"),

	NEEDED(method.const_method, "Method::_constMethod"),
	NEEDED(method.access_flags, "Method::_access_flags"),
	OPTIONAL(method.flags, "Method::_flags"),
	NEEDED(const_method.pool, "ConstMethod::_constants"),
	NEEDED(const_method.size, "ConstMethod::_constMethod_size"),
	NEEDED(const_method.flags, "ConstMethod::_flags._flags|ConstMethod::_flags"),
	NEEDED(const_method.code_size, "ConstMethod::_code_size"),
	NEEDED(const_method.name_index, "ConstMethod::_name_index"),
	NEEDED(pool.holder, "ConstantPool::_pool_holder"),
	OPTIONAL(pool.source_index, "ConstantPool::_source_file_name_index"),
	NEEDED(klass.name, "Klass::_name"),
	NEEDED(klass.super, "Klass::_super"),
	NEEDED(klass.loader_data, "Klass::_class_loader_data"),
	NEEDED(klass.loader, "ClassLoaderData::_class_loader"),
	NEEDED(klass.pool, "InstanceKlass::_constants"),
	OPTIONAL(klass.source_index, "InstanceKlass::_source_file_name_index"),
	OPTIONAL(klass.fields, "InstanceKlass::_fields"),
	OPTIONAL(klass.field_count, "InstanceKlass::_java_fields_count"),
	OPTIONAL(klass.field_stream, "InstanceKlass::_fieldinfo_stream"),
	NEEDED(symbol.length, "Symbol::_length"),
	NEEDED(symbol.body, "Symbol::_body"),

	NEEDED(thread.os_thread, "Thread::_osthread|JavaThread::_osthread"),
	NEEDED(thread.id, "OSThread::_thread_id"),
	OPTIONAL(thread.next, "JavaThread::_next"),
	NEEDED(thread.object, "JavaThread::_threadObj"),
	NEEDED(thread.state, "JavaThread::_thread_state"),
	NEEDED(thread.anchor, "JavaThread::_anchor"),
	NEEDED(thread.stack_base, "JavaThread::_stack_base|Thread::_stack_base"),
	NEEDED(thread.stack_size, "JavaThread::_stack_size|Thread::_stack_size"),
	NEEDED(thread.pending_monitor,
	       "JavaThread::_current_pending_monitor|Thread::_current_pending_monitor"),
	NEEDED(thread.waiting_monitor,
	       "JavaThread::_current_waiting_monitor|Thread::_current_waiting_monitor"),
	OPTIONAL(thread.owner_id, "JavaThread::_monitor_owner_id"),
	OPTIONAL(thread.lock_stack, "JavaThread::_lock_stack"),
	NEEDED(anchor.sp, "JavaFrameAnchor::_last_Java_sp"),
	NEEDED(anchor.pc, "JavaFrameAnchor::_last_Java_pc"),
	NEEDED(anchor.fp, "JavaFrameAnchor::_last_Java_fp"),
	NEEDED(anchor.in_call_wrapper, "JavaCallWrapper::_anchor"),
	OPTIONAL(lock_stack.top, "LockStack::_top"),
	OPTIONAL(lock_stack.base, "LockStack::_base[0]"),
	NEEDED(monitor.object, "ObjectMonitor::_object"),
	NEEDED(monitor.owner, "ObjectMonitor::_owner"),
	OPTIONAL(monitor.stack_locker, "ObjectMonitor::_stack_locker"),
	NEEDED(heap.collections, "CollectedHeap::_total_collections"),
	OPTIONAL(heap.is_collecting,
		 "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active"),
	NEEDED(flag.name, "JVMFlag::_name"),
	NEEDED(flag.address, "JVMFlag::_addr"),
};

/* An nmethod has its debug information inside it, or from 23 on in blocks of their own. */
static bool locates_debug_information(const struct hotspot_layout *layout)
{
	if (!layout->nmethod.immutable_data.size)
		return layout->blob.code_begin.size && layout->blob.code_end.size &&
		       layout->nmethod.metadata.size && layout->nmethod.dependencies.size;
	return layout->blob.code_offset.size && layout->nmethod.immutable_size.size &&
	       (layout->blob.mutable_data.size
			? layout->blob.mutable_size.size && layout->blob.relocation_size.size
			: layout->nmethod.metadata.size);
}

static bool has_sound_sizes(const struct hotspot_layout *layout)
{
	return layout->size.block.offset + layout->nmethod.compile_id.offset <
		       HOTSPOT_MOST_HEADER_BYTES - sizeof(uint64_t) &&
	       layout->size.pc_desc.offset - 1 < HOTSPOT_MOST_HEADER_BYTES &&
	       layout->size.const_method.offset - 1 < HOTSPOT_MOST_HEADER_BYTES &&
	       layout->size.flag.offset - 1 < HOTSPOT_MOST_HEADER_BYTES &&
	       layout->const_method.pool.offset < layout->size.const_method.offset;
}

const char *hotspot_layout_init(struct hotspot_layout *layout, const struct hotspot_tables *tables)
{
	const char *lacking = NULL;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct hotspot_field *field = (void *)((char *)layout + rows[i].place);
		*field = hotspot_tables_find(tables, rows[i].names);
		if (!field->size && rows[i].is_needed && !lacking)
			lacking = rows[i].names;
	}
	if (!lacking && !locates_debug_information(layout))
		return "nmethod";
	return lacking ?: has_sound_sizes(layout) ? NULL : "sizes";
}
