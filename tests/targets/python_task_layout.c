/*
 * Built against one CPython's headers and src/runtime/python/task_layout.c. Prints each field of
 * that version's descriptor that the headers contradict, then how many fields it compared.
 */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_context.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <opcode.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "runtime/python/task_layout.h"

#define BODY(type, member) (offsetof(type, member) - sizeof(PyObject))
#define IS(field, value) compare(#field, layout->field, (int)(value))
#define ALWAYS(constant, value) compare(#constant, constant, (int)(value))

static const struct task_layout *layout;
static int compared;

static void compare(const char *name, int found, int right)
{
	compared++;
	if (found != right)
		printf("%s should be %d\n", name, right);
}

static void compare_constants(void)
{
	ALWAYS(LENGTH_AT, BODY(PyVarObject, ob_size));
	ALWAYS(LIST_ITEMS_AT, BODY(PyListObject, ob_item));
	ALWAYS(SET_USED_AT, BODY(PySetObject, used));
	ALWAYS(SET_MASK_AT, BODY(PySetObject, mask));
	ALWAYS(SET_TABLE_AT, BODY(PySetObject, table));
	ALWAYS(CELL_VALUE_AT, BODY(PyCellObject, ob_ref));
	ALWAYS(WEAKREF_OBJECT_AT, BODY(PyWeakReference, wr_object));
	ALWAYS(WEAKREF_HASH_AT, BODY(PyWeakReference, hash));
	ALWAYS(FUNCTION_CODE_AT, BODY(PyFunctionObject, func_code));
	ALWAYS(FUNCTION_CLOSURE_AT, BODY(PyFunctionObject, func_closure));
	ALWAYS(METHOD_FUNCTION_AT, BODY(PyMethodObject, im_func));
	ALWAYS(METHOD_SELF_AT, BODY(PyMethodObject, im_self));
	ALWAYS(METHOD_SELF_AT, BODY(PyCFunctionObject, m_self));
	ALWAYS(CONTEXT_PREVIOUS_AT, BODY(PyContext, ctx_prev));
	ALWAYS(CONTEXT_ENTERED_AT, BODY(PyContext, ctx_entered));
	ALWAYS(TYPE_NAME_AT, BODY(PyTypeObject, tp_name));
	ALWAYS(TYPE_SIZE_AT, BODY(PyTypeObject, tp_basicsize));
	ALWAYS(TYPE_FLAGS_AT, BODY(PyTypeObject, tp_flags));
	ALWAYS(TYPE_METHODS_AT, BODY(PyTypeObject, tp_methods));
	ALWAYS(TYPE_MEMBERS_AT, BODY(PyTypeObject, tp_members));
	ALWAYS(TYPE_DICT_OFFSET_AT, BODY(PyTypeObject, tp_dictoffset));
	ALWAYS(TYPE_MRO_AT, BODY(PyTypeObject, tp_mro));
#if PY_MINOR_VERSION >= 11
	ALWAYS(FRAME_OBJECT_FRAME_AT, BODY(PyFrameObject, f_frame));
	ALWAYS(TYPE_MANAGED_DICT, Py_TPFLAGS_MANAGED_DICT);
#endif
#if PY_MINOR_VERSION >= 12
	ALWAYS(INT_DIGITS_AT, BODY(PyLongObject, long_value.ob_digit));
#endif
#if PY_MINOR_VERSION >= 13
	ALWAYS(TYPE_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
#endif
}

static void compare_generators(void)
{
	IS(states.created, FRAME_CREATED);
	IS(states.executing, FRAME_EXECUTING);
#if PY_MINOR_VERSION == 10
	IS(generator.frame, BODY(PyGenObject, gi_frame));
	IS(frame.locals, offsetof(PyFrameObject, f_localsplus));
	IS(frame.stack, offsetof(PyFrameObject, f_valuestack));
	IS(frame.stack_depth, offsetof(PyFrameObject, f_stackdepth));
	IS(code.bytecode, offsetof(PyCodeObject, co_code));
	IS(code.yield_from, YIELD_FROM);
	IS(variable_names, BODY(PyCodeObject, co_freevars));
#else
	IS(generator.state, BODY(PyGenObject, gi_frame_state));
	IS(generator.frame, BODY(PyGenObject, gi_iframe));
	IS(variable_names, BODY(PyCodeObject, co_localsplusnames));
#endif
#if PY_MINOR_VERSION >= 13
	IS(states.awaiting, FRAME_SUSPENDED_YIELD_FROM);
#endif
#if PY_MINOR_VERSION >= 14
	IS(frame.stack_pointer, offsetof(_PyInterpreterFrame, stackpointer));
#endif
}

static void compare_states(void)
{
	IS(thread.context, offsetof(PyThreadState, context));
	IS(thread.context_version, offsetof(PyThreadState, context_ver));
#if PY_MINOR_VERSION <= 12
	IS(thread.dict, offsetof(PyThreadState, dict));
	IS(gc.state, offsetof(PyInterpreterState, gc));
#else
	IS(gc.published_state, offsetof(_Py_DebugOffsets, interpreter_state.gc));
#endif
#if PY_MINOR_VERSION == 13
	IS(thread.published_size, offsetof(_Py_DebugOffsets, thread_state.size));
	_Static_assert(offsetof(_PyThreadStateImpl, asyncio_running_loop) == sizeof(PyThreadState),
		       "");
#endif
#ifndef Py_GIL_DISABLED
#if PY_MINOR_VERSION == 14 /* whose releases differ in the names alone */
	IS(gc.generations, offsetof(struct _gc_runtime_state, permanent_generation) -
				   GC_GENERATION_COUNT * GC_GENERATION_SIZE);
#else
	IS(gc.generations, offsetof(struct _gc_runtime_state, generations));
#endif
	IS(gc.permanent, offsetof(struct _gc_runtime_state, permanent_generation));
	ALWAYS(GC_GENERATION_COUNT, NUM_GENERATIONS);
	ALWAYS(GC_HEAD_SIZE, sizeof(PyGC_Head));
	ALWAYS(GC_GENERATION_SIZE, sizeof(struct gc_generation));
#endif
}

int main(void)
{
	layout = task_layout_of(PY_MINOR_VERSION);
	if (!layout) {
		puts("no descriptor");
		return 1;
	}
	IS(tuple_items, BODY(PyTupleObject, ob_item));
	compare_constants();
	compare_generators();
	compare_states();
	printf("compared %d\n", compared);
	return 0;
}
#endif
