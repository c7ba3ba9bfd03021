#include "runtime/php/dispatch.h"

#include "base/macros.h"
#include "base/text.h"

/* These are prefixes, so that they also match copies such as ".cold" and ".isra.0". */
static const char *const dispatch_prefixes[] = {
	"ZEND_", /* the handlers of opcodes */
	"execute_ex",
	"execute_internal",
	"zend_call_function",
	"zend_call_known_",
	"zend_call_method",
	"zend_execute",
	"zend_generator_resume",
	"zend_leave_helper",
};

bool php_is_dispatch(const char *name)
{
	return starts_with_any(name, dispatch_prefixes, COUNT_OF(dispatch_prefixes));
}

bool php_is_evaluation_loop(const char *name)
{
	return starts_with(name, "execute_ex");
}
