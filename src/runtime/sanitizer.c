#include "runtime/sanitizer.h"

#include "base/macros.h"
#include "base/text.h"

#include <string.h>

static const char *const library_prefixes[] = {"libasan.", "liblsan.", "libtsan.", "libhwasan.",
					       "libclang_rt."};
static const char marker_symbol[] = "__sanitizer_print_stack_trace";

/* Both probes return the image for yes, and NULL for no. */
static void *probe_library(struct image *image, const void *key)
{
	(void)key;
	const char *name = basename(image_path(image));
	return starts_with_any(name, library_prefixes, COUNT_OF(library_prefixes)) ? image : NULL;
}

static void *probe_program(struct image *image, const void *symbol)
{
	uint64_t address;
	return image_find_symbol(image, symbol, &address, NULL) ? image : NULL;
}

bool sanitizer_is_mapped(const struct address_space *space, uint64_t entry)
{
	const struct code_region *regions;
	size_t count = address_space_regions(space, &regions);
	for (const struct code_region *region = regions; region < regions + count; region++) {
		/* A search of symbols is slow, so libraries get none. */
		bool may_be_program = !entry || (region->start <= entry && entry < region->end);
		if (image_memo(region->image, library_prefixes, probe_library, NULL) ||
		    (may_be_program &&
		     image_memo(region->image, marker_symbol, probe_program, NULL)))
			return true;
	}
	return false;
}
