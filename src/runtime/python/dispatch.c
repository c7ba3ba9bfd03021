#include "runtime/python/dispatch.h"

#include "base/macros.h"
#include "base/text.h"

/* These are prefixes, so that they also match copies such as ".cold" and ".lto_priv.0". */
static const char *const dispatch_prefixes[] = {
	"PyEval_Eval",
	"_PyEval_Eval",
	"_PyEval_Vector",
	"_TAIL_CALL_",
	"_PyJIT_Entry",
	"_Py_LazyJit",
	"PyObject_Call",
	"_PyObject_Call",
	"PyObject_Vectorcall",
	"_PyObject_Vectorcall",
	"_PyObject_FastCall",
	"_PyObject_MakeTpCall",
	"PyVectorcall_Call",
	"_PyVectorcall_Call",
	"_PyFunction_Vectorcall",
	"PyCFunction_Call",
	"_PyCallMethodDescriptor",
	"_Py_BuiltinCall",
	"_Py_CallBuiltin",
	"_Py_VectorCall",
	"call_function",
	"do_call_core",
	"cfunction_call",
	"cfunction_vectorcall",
	"method_vectorcall",
	"object_vacall",
	"vectorcall_",
	"wrapperdescr_",
	"slot_tp_",
	"type_call",
	"gen_send_ex",
	"gen_iternext",
	"PyGen_am_send",
	"PyIter_Send",
};

/* Functions that the prefixes would catch by mistake. */
static const char *const other_prefixes[] = {"PyObject_Calloc", "_PyObject_Calloc"};

bool python_is_dispatch(const char *name)
{
	return starts_with_any(name, dispatch_prefixes, COUNT_OF(dispatch_prefixes)) &&
	       !starts_with_any(name, other_prefixes, COUNT_OF(other_prefixes));
}

bool python_is_evaluation_loop(const char *name)
{
	return starts_with(name, "_PyEval_EvalFrameDefault");
}
