#include "image/cython.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/cython_source.h"
#include "image/function_name.h"

#include <ctype.h>

#define LAMBDA "__pyx_lambda_funcdef_"
#define MODULE_BODY "__pyx_pymod_exec_"
#define GENERATOR_BODY "__pyx_gb_"
#define INITIALISER "PyInit_"

/* Python calls pw, which calls pf; for a cpdef function that calls f. */
static const struct function_kind {
	const char *prefix;
	unsigned wrappers;
	bool has_counter; /* which may come right before the name */
} kinds[] = {
	{"__pyx_f_", 0, false},	 {"__pyx_pf_", 1, true},    {"__pyx_pw_", 2, true},
	{"__pyx_Uf_", 0, false}, {"__pyx_Upf_", 1, true},   {"__pyx_Upw_", 2, true},
	{LAMBDA, 1, false},	 {GENERATOR_BODY, 1, true}, {MODULE_BODY, 0, false},
};

void cython_deinit(struct cython *cython)
{
	map_for_each (slot, &cython->sources)
		cython_source_destroy(slot->value);
	map_deinit(&cython->sources);
	interner_deinit(&cython->paths);
	interner_deinit(&cython->modules);
}

static bool is_module(struct cython *cython, const char *name, size_t length)
{
	if (!cython->modules_listed) {
		array_for_each (symbol, &cython->symbols->list) {
			if (!starts_with(symbol->name, INITIALISER))
				continue;
			const char *module = symbol->name + strlen(INITIALISER);
			interner_add(&cython->modules, module, strnlen(module, MAX_NAME_LENGTH));
		}
	}
	cython->modules_listed = true;
	return interner_find(&cython->modules, name, length);
}

/* "2do_it" may be `it` in `do`, or a counter and `do_it`. Only a real name is among the strings. */
static bool is_string_constant(const struct cython *cython, const char *name)
{
	struct bytes strings = elf_view_section_bytes(cython->file, ".rodata");
	if (strings.size == 0)
		return false;
	AUTO_FREE char *qualified = xasprintf(".%s", name);
	size_t size = strlen(qualified) + 1;
	if (memmem(strings.data, strings.size, qualified, size))
		return true;
	qualified[0] = '\0';
	return memmem(strings.data, strings.size, qualified, size);
}

/* Each scope is its length, its name and an underscore. Those up to the module are left out. */
static char *dotted_name(struct cython *cython, const struct function_kind *kind, const char *rest)
{
	char *name = xcalloc(strlen(rest) + 1, 1), *to = name;
	bool is_in_module = false;
	while (isdigit((unsigned char)*rest)) {
		char *scope;
		size_t length = strtoul(rest, &scope, 10);
		rest = scope;
		if (strnlen(scope, length) < length || scope[length] != '_' || !scope[length + 1] ||
		    (kind->has_counter && is_in_module && is_string_constant(cython, scope)))
			break;
		rest += length + 1;
		to = stpcpy(mempcpy(to, scope, length), ".");
		if (!is_in_module && is_module(cython, scope, length)) {
			is_in_module = true;
			to = name;
		}
	}
	stpcpy(to, *rest ? rest : "?");
	return name;
}

/* A function on fused types has a copy for each, as "__pyx_fuse_0__pyx_f_...". */
static const struct function_kind *kind_of(const char **symbol)
{
	if (starts_with(*symbol, "__pyx_fuse_"))
		*symbol = strstr(*symbol + 1, "__pyx_") ?: "";
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (starts_with(*symbol, kinds[i].prefix) && (*symbol)[strlen(kinds[i].prefix)])
			return &kinds[i];
	return NULL;
}

static char *name_of(struct cython *cython, const struct function_kind *kind, const char *symbol)
{
	if (starts_with(symbol, MODULE_BODY))
		return xstrdup("<module>");
	if (strstr(symbol, LAMBDA))
		return xstrdup(strstr(strstr(symbol, LAMBDA) + strlen(LAMBDA), "lambda")
				       ?: "lambda");
	return dotted_name(cython, kind, symbol + strlen(kind->prefix));
}

static const struct cython_source *source_at(struct cython *cython, const char *path)
{
	uint32_t id = interner_add(&cython->paths, path, strlen(path));
	if (!map_get(&cython->sources, id))
		map_put(&cython->sources, id, cython_source_create(path, cython->search->root));
	return map_get(&cython->sources, id);
}

/* A generator's body has a number for a name. A traceback gives it as "package.module.name". */
static char *generator_name(struct cython *cython, const struct cython_source *source,
			    const struct source_location *location)
{
	AUTO_FREE char *name = cython_source_name_before(source, location->first_line);
	for (const char *part = name, *dot; part && (dot = strchr(part, '.')); part = dot + 1)
		if (dot[1] && is_module(cython, part, (size_t)(dot - part)))
			return xstrdup(dot + 1);
	return NULL;
}

/* Returns NULL if the location is not in generated C, or that is not the file that was compiled. */
static const struct cython_source *source_of(struct cython *cython,
					     const struct source_location *location)
{
	const char *extension = location->path ? strrchr(location->path, '.') : NULL;
	if (!extension || !starts_with(extension, ".c"))
		return NULL; /* with #line directives it is right already */
	const struct cython_source *source = source_at(cython, location->path);
	if (cython_source_defines(source, location->first_line, location->function))
		return source;
	refusals_add(cython->search->refusals,
		     "%s was passed over: it is missing or has changed, so Cython functions show "
		     "lines of C; put back the file that was compiled",
		     location->path);
	return NULL;
}

void cython_translate(struct cython *cython, struct source_location *location)
{
	const char *symbol = location->function;
	const struct function_kind *kind = starts_with(symbol, "__pyx_") ? kind_of(&symbol) : NULL;
	if (!kind)
		return;
	const struct cython_source *source = source_of(cython, location);
	char *name = source && starts_with(symbol, GENERATOR_BODY)
			     ? generator_name(cython, source, location)
			     : NULL;
	name = name ?: name_of(cython, kind, symbol);
	free((char *)location->function);
	location->function = name;
	location->wrappers = kind->wrappers;

	char *path = source ? cython_source_place(source, &location->line) : NULL;
	if (path) {
		free((char *)location->path);
		location->path = path;
		location->column = 0;
	}
}
