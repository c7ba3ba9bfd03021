#include "runtime/unsupported.h"

enum attach_result report_unsupported(const struct runtime *runtime, const char *code,
				      const char *found, const char *known)
{
	diagnostics_notice(runtime->diagnostics, code,
			   "%s is %s; this sprof reads %s, so it shows native frames instead",
			   image_path(runtime->image), found, known);
	return ATTACH_UNSUPPORTED;
}
