#include "export/format.h"

#include <string.h>
#include <strings.h>

const struct format formats[] = {
	{"text",
	 {".txt"},
	 write_text,
	 .keep_for = {[METRIC_RSS] = KEEP_RESIDENT, [METRIC_DEFAULT] = KEEP_RESIDENT},
	 .without_stacks = true,
	 .compares = true,
	 .for_people = true,
	 .concatenates = true},
	{"jsonl", {".jsonl", ".ndjson"}, .without_stacks = true, .concatenates = true},
	{"flat",
	 {".flat.jsonl", ".flat"},
	 write_flat,
	 stream_flat,
	 .keep_for = {[METRIC_RSS] = KEEP_RESIDENT,
		      [METRIC_ALLOC] = KEEP_HEAP,
		      [METRIC_LEAKED] = KEEP_LEAKS},
	 .concatenates = true},
	{"collapsed",
	 {".collapsed", ".folded"},
	 write_collapsed,
	 .counts_intervals = true,
	 .concatenates = true},
	{"speedscope",
	 {".speedscope.json", ".speedscope"},
	 write_speedscope,
	 .keep = KEEP_TIMED_SPANS},
	{"pprof", {".pb", ".pprof"}, write_pprof, .gzipped = true},
	{"csv", {".csv"}, .write = write_csv},
	{"gprof2dot", {".gprof2dot.json", ".gprof2dot"}, write_gprof2dot, .counts_intervals = true},
	{"firefox",
	 {".firefox.json", ".gecko.json"},
	 write_firefox,
	 .keep = KEEP_TRACKS,
	 .keep_for = {[METRIC_LEAKED] = KEEP_LEAKS}},
	{"html",
	 {".html", ".htm"},
	 write_html,
	 .keep = KEEP_TRACKS | KEEP_HOLDER_SPANS | KEEP_LOOP_BLOCKS | KEEP_COMPANION | KEEP_LEAKS,
	 .needs_times = true,
	 .compares = true,
	 .for_people = true},
	{"svg", {".svg"}, write_svg, .for_people = true},
	{0},
};

const struct format *format_named(const char *name)
{
	for (const struct format *format = formats; format->name; format++)
		if (strcasecmp(format->name, name) == 0)
			return format;
	return NULL;
}

static bool has_extension(const char *path, size_t length, const char *extension)
{
	size_t size = strlen(extension);
	return length >= size && strncasecmp(path + length - size, extension, size) == 0;
}

static size_t length_without_gz(const char *path)
{
	size_t length = strlen(path);
	return has_extension(path, length, ".gz") ? length - strlen(".gz") : length;
}

/* The longest extension wins, so that .flat.jsonl is not taken for .jsonl. */
const struct format *format_of_path(const char *path)
{
	size_t length = length_without_gz(path), longest = 0;
	const struct format *found = NULL;
	for (const struct format *format = formats; format->name; format++) {
		for (const char *const *extension = format->extensions; *extension; extension++) {
			if (strlen(*extension) > longest &&
			    has_extension(path, length, *extension)) {
				longest = strlen(*extension);
				found = format;
			}
		}
	}
	return found;
}

const char *foreign_extension_of(const char *path)
{
	static const char *const extensions[] = {".json",	".prof",	".pstats",
						 ".pstat",	".cprof",	".profile",
						 ".cpuprofile", ".heapprofile", ".heap",
						 ".hprof",	".jfr",		".perf",
						 ".data",	".callgrind",	".cachegrind",
						 ".trace",	".pftrace",	".perfetto-trace",
						 ".nettrace",	".bin",		".dot",
						 ".png",	".jpg",		".jpeg",
						 ".gif",	".webp",	".svgz",
						 ".pdf",	".xml",		".yaml",
						 ".yml",	".tsv",		".xls",
						 ".xlsx",	".parquet",	".db",
						 ".sqlite",	".zip",		".tar",
						 ".tgz",	".xz",		".bz2",
						 ".zst"};
	for (size_t i = 0; i < COUNT_OF(extensions); i++)
		if (has_extension(path, length_without_gz(path), extensions[i]))
			return extensions[i];
	return NULL;
}
