/*
 * Built against one CPython's headers and src/runtime/python/versions.c. Prints each field of that
 * version's descriptor that the headers contradict, then how many fields it compared.
 */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <opcode.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "runtime/python/layout.h"

#ifdef Py_GIL_DISABLED
enum { FREE_THREADED = true };
#else
enum { FREE_THREADED = false };
#endif

#define IS(field, value) (expected->field = (value))
#define AT(field, type, member) IS(at.field, offsetof(type, member))
#if PY_MINOR_VERSION >= 13
#define STATED(field, type, member, entry)                                                         \
	IS(at.field, PUBLISHED(offsetof(_Py_DebugOffsets, entry)))
#else
#define STATED(field, type, member, entry) AT(field, type, member)
#endif

static void expect_interpreter(struct python_layout *expected)
{
	STATED(runtime.interpreters, _PyRuntimeState, interpreters.head,
	       runtime_state.interpreters_head);
	STATED(runtime.finalizing, _PyRuntimeState, _finalizing, runtime_state.finalizing);
	STATED(interpreter.next, PyInterpreterState, next, interpreter_state.next);
	AT(gil.holder, struct _gil_runtime_state, last_holder);
	AT(gil.locked, struct _gil_runtime_state, locked);
#if PY_MINOR_VERSION == 10
	AT(interpreter.threads, PyInterpreterState, tstate_head);
#else
	STATED(interpreter.threads, PyInterpreterState, threads.head,
	       interpreter_state.threads_head);
#endif
#if PY_MINOR_VERSION <= 11
	AT(runtime.gil, _PyRuntimeState, ceval.gil);
	AT(interpreter.modules, PyInterpreterState, modules);
#else
	STATED(interpreter.gil_pointer, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
	STATED(interpreter.modules, PyInterpreterState, imports.modules,
	       interpreter_state.imports_modules);
#endif
	STATED(interpreter.gc, PyInterpreterState, gc, interpreter_state.gc);
	STATED(gc.collecting, struct _gc_runtime_state, collecting, gc.collecting);
#if PY_MINOR_VERSION >= 15
	STATED(gc.frame, struct _gc_runtime_state, frame, gc.frame);
#elif defined(Py_GIL_DISABLED)
	AT(thread.attachment, PyThreadState, state);
#elif PY_VERSION_HEX >= 0x030e0000 && PY_VERSION_HEX < 0x030e0500 /* an incremental collector */
	AT(gc.young_count, struct _gc_runtime_state, young.count);
#else
	AT(gc.young_count, struct _gc_runtime_state, generations[0].count);
#endif
}

static void expect_thread(struct python_layout *expected)
{
	STATED(thread.next, PyThreadState, next, thread_state.next);
	STATED(thread.interpreter, PyThreadState, interp, thread_state.interp);
	STATED(thread.pthread, PyThreadState, thread_id, thread_state.thread_id);
#if PY_MINOR_VERSION == 10
	AT(thread.frame, PyThreadState, frame);
	AT(cframe.previous, CFrame, previous);
#else
	STATED(thread.native_id, PyThreadState, native_thread_id, thread_state.native_thread_id);
#endif
#if PY_MINOR_VERSION <= 11
	AT(thread.gilstate_counter, PyThreadState, gilstate_counter);
#endif
#if PY_MINOR_VERSION <= 12
	AT(thread.cframe, PyThreadState, cframe);
	AT(thread.join_lock, PyThreadState, on_delete_data);
#else
	STATED(thread.frame, PyThreadState, current_frame, thread_state.current_frame);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	AT(cframe.frame, _PyCFrame, current_frame);
	AT(cframe.previous, _PyCFrame, previous);
#endif
}

static void expect_frame(struct python_layout *expected)
{
#if PY_MINOR_VERSION == 10
	IS(frames_are_objects, true);
	AT(frame.size, PyFrameObject, f_blockstack);
	AT(frame.previous, PyFrameObject, f_back);
	AT(frame.code, PyFrameObject, f_code);
	AT(frame.instruction, PyFrameObject, f_lasti);
	AT(frame.state, PyFrameObject, f_state);
#else
	IS(yield_opcode, YIELD_VALUE);
	_Static_assert((int)FRAME_OWNED_BY_GENERATOR == FRAME_OWNER_GENERATOR, "");
	STATED(frame.size, _PyInterpreterFrame, localsplus, interpreter_frame.localsplus);
	STATED(frame.previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
	STATED(frame.code, _PyInterpreterFrame, f_code, interpreter_frame.executable);
	STATED(frame.instruction, _PyInterpreterFrame, prev_instr, interpreter_frame.instr_ptr);
	STATED(frame.owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
#endif
#if PY_MINOR_VERSION >= 11 && PY_MINOR_VERSION <= 13
	AT(frame.stack_top, _PyInterpreterFrame, stacktop);
#endif
#if PY_MINOR_VERSION == 11
	AT(frame.is_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION == 12 || PY_MINOR_VERSION == 13
	IS(entry_owner, FRAME_OWNED_BY_CSTACK);
#elif PY_MINOR_VERSION >= 14
	IS(entry_owner, FRAME_OWNED_BY_INTERPRETER);
#endif
}

static void expect_code(struct python_layout *expected)
{
	STATED(code.path, PyCodeObject, co_filename, code_object.filename);
	STATED(code.line_table, PyCodeObject, co_linetable, code_object.linetable);
	STATED(code.first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if PY_MINOR_VERSION == 10
	AT(code.size, PyCodeObject, co_zombieframe);
	AT(code.name, PyCodeObject, co_name);
#else
	STATED(code.size, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
	STATED(code.name, PyCodeObject, co_qualname, code_object.qualname);
	AT(code.first_traceable, PyCodeObject, _co_firsttraceable);
#endif
#if PY_MINOR_VERSION >= 12
	AT(code.version, PyCodeObject, co_version);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
	STATED(code.copies, PyCodeObject, co_tlbc, code_object.co_tlbc);
	STATED(frame.copy_index, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
#endif
}

static void expect_variables(struct python_layout *expected)
{
	AT(code.flags, PyCodeObject, co_flags);
	AT(code.argument_count, PyCodeObject, co_argcount);
	AT(code.keyword_count, PyCodeObject, co_kwonlyargcount);
#if PY_MINOR_VERSION == 10
	AT(frame.globals, PyFrameObject, f_globals);
	AT(frame_variables, PyFrameObject, f_localsplus);
	AT(code.variable_names, PyCodeObject, co_varnames);
	AT(code.cell_names, PyCodeObject, co_cellvars);
	AT(code.free_names, PyCodeObject, co_freevars);
#else
	AT(frame.globals, _PyInterpreterFrame, f_globals);
	STATED(frame_variables, _PyInterpreterFrame, localsplus, interpreter_frame.localsplus);
	STATED(code.variable_names, PyCodeObject, co_localsplusnames, code_object.localsplusnames);
	STATED(code.variable_kinds, PyCodeObject, co_localspluskinds, code_object.localspluskinds);
#endif
	AT(tuple_items, PyTupleObject, ob_item);
}

static void expect_objects(struct python_layout *expected)
{
	PyASCIIObject string;
	uint32_t state;
	memset(&string, 0, sizeof string);
	string.state.kind = 1;
	memcpy(&state, &string.state, sizeof state);
	IS(string_kind_shift, __builtin_ctz(state));
	IS(at.object_size, sizeof(PyObject));
	IS(at.string.ascii_size, sizeof(PyASCIIObject));
	IS(at.string.compact_size, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION == 10
	AT(type.dict_offset, PyTypeObject, tp_dictoffset);
#elif PY_MINOR_VERSION <= 14
	AT(type.cached_keys, PyHeapTypeObject, ht_cached_keys);
#else
	STATED(type.cached_keys, PyHeapTypeObject, ht_cached_keys, heap_type_object.ht_cached_keys);
#endif
}

/* What the readers take to be the same in every version. */
#define FOLLOWS_HEAD(type, member, distance)                                                       \
	_Static_assert(offsetof(type, member) == sizeof(PyObject) + (distance), #member)
FOLLOWS_HEAD(PyObject, ob_type, -8);
FOLLOWS_HEAD(PyVarObject, ob_size, 0);
FOLLOWS_HEAD(PyTypeObject, tp_name, 8);
FOLLOWS_HEAD(PyBytesObject, ob_sval, 16);
FOLLOWS_HEAD(PyASCIIObject, length, 0);
FOLLOWS_HEAD(PyASCIIObject, state, 16);
FOLLOWS_HEAD(PyTypeObject, tp_flags, 152);
FOLLOWS_HEAD(PyTypeObject, tp_base, 240);
FOLLOWS_HEAD(PyListObject, ob_item, 8);
FOLLOWS_HEAD(PyByteArrayObject, ob_start, 24);
FOLLOWS_HEAD(PySetObject, used, 8);
FOLLOWS_HEAD(PySetObject, mask, 16);
FOLLOWS_HEAD(PySetObject, table, 24);
FOLLOWS_HEAD(PyCellObject, ob_ref, 0);
FOLLOWS_HEAD(PyMethodObject, im_func, 0);
FOLLOWS_HEAD(PyFunctionObject, func_code, 32);
#define FOLLOWS(type, member, earlier, distance)                                                   \
	_Static_assert(offsetof(type, member) == offsetof(type, earlier) + (distance), #member)
FOLLOWS(struct _gil_runtime_state, switch_number, locked, 8);
FOLLOWS(struct _gil_runtime_state, cond, locked, 16);
#if PY_MINOR_VERSION <= 14
FOLLOWS(struct _gc_runtime_state, callbacks, collecting, 16);
_Static_assert(sizeof(struct gc_generation) == 24 && offsetof(struct gc_generation, count) == 20,
	       "");
#endif
FOLLOWS_HEAD(PyDictObject, ma_keys, 16);
FOLLOWS_HEAD(PyDictObject, ma_values, 24);
#if PY_MINOR_VERSION >= 11
_Static_assert(offsetof(PyDictKeysObject, dk_log2_index_bytes) == 9, "");
_Static_assert(offsetof(PyDictKeysObject, dk_kind) == 10, "");
_Static_assert(offsetof(PyDictKeysObject, dk_nentries) == 24, "");
_Static_assert(offsetof(PyDictKeysObject, dk_indices) == 32, "");
#endif

int main(void)
{
	const struct python_layout *layout = python_layout_of(PY_MINOR_VERSION, FREE_THREADED);
	if (!layout) {
		puts("no descriptor");
		return 1;
	}
	struct python_layout expected = {0};
	expect_interpreter(&expected);
	expect_thread(&expected);
	expect_frame(&expected);
	expect_code(&expected);
	expect_variables(&expected);
	expect_objects(&expected);

	if (layout->entry_owner != expected.entry_owner)
		printf("entry_owner should be %d\n", expected.entry_owner);
	if (layout->yield_opcode != expected.yield_opcode)
		printf("yield_opcode should be %d\n", expected.yield_opcode);
	if (layout->frames_are_objects != expected.frames_are_objects)
		printf("frames_are_objects should be %d\n", expected.frames_are_objects);
	if (layout->string_kind_shift != expected.string_kind_shift)
		printf("string_kind_shift should be %d\n", expected.string_kind_shift);
	const int32_t *found = (const int32_t *)&layout->at, *right = (const int32_t *)&expected.at;
	size_t count = sizeof expected.at / sizeof *right;
	for (size_t i = 0; i < count; i++)
		if (found[i] != right[i])
			printf(right[i] & PUBLISHED_FLAG ? "offset %zu should be PUBLISHED(%d)\n"
							 : "offset %zu should be %d\n",
			       i, right[i] & ~PUBLISHED_FLAG);
	printf("compared %zu\n", count);
	return 0;
}
#endif
