#include "runtime/ruby/dispatch.h"

#include "base/cleanup.h"
#include "image/function_bounds.h"
#include "runtime/ruby/machine.h"

static const char *const dispatch_prefixes[] = {
	"rb_vm_exec",	  "vm_exec",	       "jit_exec",
	"mjit_exec",	  "vm_sendish",	       "rb_vm_send",
	"vm_call",	  "rb_vm_call",	       "rb_vm_opt_send",
	"vm_invoke",	  "rb_vm_invoke",      "invoke_block",
	"invoke_bmethod", "invoke_iseq_block", "builtin_invoker",
	"invoke_bf",	  "call_cfunc_",       "ractor_safe_call_cfunc_",
	"rb_call0",	  "rb_funcall",	       "rb_block_call",
	"rb_iterate",	  "rb_yield",	       "vm_yield",
	"yield_under",	  "vm_push_frame",     "rb_iseq_eval",
};

bool ruby_is_dispatch(const char *name)
{
	return starts_with_any(name, dispatch_prefixes, COUNT_OF(dispatch_prefixes));
}

/* It runs each entry frame, by calling either the interpreter proper or compiled code. */
bool ruby_is_evaluation_loop(const char *name)
{
	return starts_with(name, "rb_vm_exec");
}

static uint64_t size_of(const struct span *function)
{
	return function ? function->end - function->start : 0;
}

static const struct span *tail_callee(struct image *image, const struct spans *functions,
				      const struct span *caller)
{
	AUTO_ARRAY ruby_call_list calls = {0};
	if (caller)
		ruby_list_calls(image, caller, &calls);
	array_for_each (call, &calls)
		if (call->is_tail_call)
			return spans_find(functions, call->callee);
	return NULL;
}

static const struct span *largest_callee(struct image *image, const struct elf_view *view,
					 const struct spans *functions, const struct span *caller)
{
	const struct span *largest = NULL;
	AUTO_ARRAY ruby_call_list calls = {0};
	ruby_list_calls(image, caller, &calls);
	array_for_each (call, &calls) {
		const struct span *callee = spans_find(functions, call->callee);
		if (size_of(callee) > size_of(largest) && !elf_view_plt_at(view, call->callee))
			largest = callee;
	}
	return largest;
}

/* rb_iseq_eval is exported and ends in rb_vm_exec, which calls the huge vm_exec_core. */
void ruby_find_unnamed_dispatch(struct image *image, struct dispatch_table *table)
{
	enum { LEAST_INTERPRETER_BYTES = 8192 };
	AUTO(elf_view_deinit) struct elf_view view = {0};
	AUTO(spans_deinit) struct spans functions = {0};
	elf_view_init(&view, image_elf(image));
	read_function_bounds(&view, &functions);

	uint64_t address;
	const struct span *loop = NULL;
	bool is_named = image_find_symbol(image, "rb_vm_exec", &address, NULL);
	if (is_named)
		loop = spans_find(&functions, address);
	else if (image_find_symbol(image, "rb_iseq_eval", &address, NULL))
		loop = tail_callee(image, &functions, spans_find(&functions, address));
	const struct span *core = loop ? largest_callee(image, &view, &functions, loop) : NULL;
	if (!core || size_of(core) < LEAST_INTERPRETER_BYTES)
		return;
	array_push(&table->ranges, (struct dispatch_range){.start = core->start, .end = core->end});
	if (!is_named)
		array_push(&table->ranges, (struct dispatch_range){loop->start, loop->end,
								   .is_evaluation_loop = true});
}
