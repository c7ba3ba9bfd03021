#include "code/package.h"

#include "base/alloc.h"
#include "base/text.h"

/* Where packages are kept. One may lie inside another that is further down. */
static const struct {
	const char *mark;
	int skipped; /* slashes between the mark and the package */
} package_folders[] = {
	{"/site-packages/", 0},
	{"/dist-packages/", 0},
	{"/lib/python3", 1},
	{"/lib64/python3", 1},
	{"/node_modules/", 0},
	{".0/gems/", 0},
	{"/.rvm/gems/", 2},
	{"/lib/ruby/", 1},
	{"/core_perl/", 0},
	{"/vendor_perl/", 0},
	{"/site_perl/", 0},
	{"/lib/perl5/", 0},
	{"/share/perl5/", 0},
	{"/share/perl/", 1},
	{"/perlbrew/perls/", 3},
	{"/pkg/mod/", 0},
	{"cargo/registry/src/", 1},
	{"cargo/git/checkouts/", 0},
	{"/rust/deps/", 0},
	{"/rust/library/", 0},
	{"/rustc/", 2},
	{"/usr/src/rustc-", 2},
	{"/vendor/", 0},
	{"/third_party/", 0},
	{"/_deps/", 0},
};

const char *path_tail(const char *path, int count)
{
	for (const char *letter = path + strlen(path); letter > path; letter--)
		if (letter[-1] == '/' && --count == 0)
			return letter;
	return path;
}

const char *path_in_package(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(package_folders); i++) {
		const char *rest = strstr(path, package_folders[i].mark);
		if (!rest)
			continue;
		rest += strlen(package_folders[i].mark);
		for (int left = package_folders[i].skipped; left > 0 && strchr(rest, '/'); left--)
			rest = strchr(rest, '/') + 1;
		return rest;
	}
	return NULL;
}

const char *short_path(const char *path)
{
	const char *tail = path_tail(path, 2), *in_package = path_in_package(path);
	return in_package && in_package < tail ? in_package : tail;
}

char *dotted_module(const char *path)
{
	static const char frozen[] = "<frozen ";
	if (starts_with(path, frozen))
		return xstrndup(path + strlen(frozen), strcspn(path, ">") - strlen(frozen));
	if (!*path || *path == '<')
		return NULL;
	bool is_package = ends_with(path, "/__init__.py");
	char *name = xstrdup(path_in_package(path) ?: path_tail(path, is_package ? 2 : 1));
	char *end = strrchr(name, is_package ? '/' : '.');
	if (end && end > name)
		*end = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

char *installed_package(const char *path)
{
	const char *rest = path_in_package(path);
	return rest ? xstrndup(rest, strcspn(rest, strchr(rest, '/') ? "/" : ".")) : NULL;
}

char *go_package(const char *function, const char *path)
{
	if (!ends_with(path, ".go") &&
	    !(ends_with(path, ".s") && (strstr(path, "runtime/") || strstr(path, "internal/"))))
		return NULL;
	/* A receiver or a type's arguments may name other packages. */
	const char *slash = memrchr(function, '/', strcspn(function, "(["));
	const char *dot = strchr(slash ?: function, '.');
	return dot ? xstrndup(function, (size_t)(dot - function)) : xstrdup("runtime");
}
