#include "target/kernel_stacks.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/old_headers.h"
#include "target/perf_ring.h"
#include "target/procfs.h"

#include <string.h>

/* Symbols have no sizes, and no function of the kernel's is longer. */
enum { LONGEST_FUNCTION_BYTES = 128 * 1024 };

struct kernel_symbol {
	uint64_t address;
	struct kernel_function function;
};

struct kernel_symbols {
	char *text;
	ARRAY(struct kernel_symbol) list;
};

bool kernel_stacks_check(bool wants_waiting, struct error *error)
{
	struct error refusal;
	AUTO(perf_probe_deinit) struct perf_probe probe;
	if (!perf_probe_init(&probe, &refusal))
		return error_set(error, "--kernel needs perf events: %s", refusal.message);
	if (!probe.sees_kernel)
		return error_set(error,
				 "--kernel needs CAP_PERFMON to sample the kernel, or "
				 "kernel.perf_event_paranoid at 1 or less (it is %ld)%s; use sudo",
				 procfs_read_setting("perf_event_paranoid"),
				 wants_waiting ? ", and CAP_SYS_ADMIN for waiting threads" : "");
	AUTO_FREE char *own = wants_waiting ? kernel_stack_read(getpid(), own_tid()) : NULL;
	if (own || !wants_waiting)
		return true;
	if (errno == ENOENT)
		return error_set(error,
				 "--kernel needs /proc/PID/stack for waiting threads, and this "
				 "kernel has none (CONFIG_STACKTRACE); use --mode cpu");
	return error_set(error,
			 "--kernel needs CAP_SYS_ADMIN to read the stacks of waiting threads; "
			 "use sudo, or --mode cpu");
}

/* NAME, or NAME and [MODULE] after a blank. */
static struct kernel_function parse_function(char *text)
{
	const char *module = strchr(text, '[');
	text[strcspn(text, "+ \t")] = '\0';
	return (struct kernel_function){text, module ? module : "[kernel]"};
}

/* Of several names for one address, the last listed is the plainest as a rule. */
static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(a->function.name, b->function.name);
}

struct kernel_symbols *kernel_symbols_load(struct error *error)
{
	struct kernel_symbols *symbols = xcalloc(1, sizeof *symbols);
	char *rest = symbols->text = procfs_read(NULL, "kallsyms");
	/* ADDRESS TYPE NAME, where t and w are code. */
	for (char *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &line, 16);
		if (address && strlen(line) > strlen(" t ") && strchr("tTwW", line[1]))
			array_push(&symbols->list,
				   (struct kernel_symbol){address,
							  parse_function(line + strlen(" t "))});
	}
	array_sort(&symbols->list, compare_symbols);
	if (symbols->list.count > 0)
		return symbols;

	if (!symbols->text)
		error_set_errno(error, "--kernel needs the kernel's symbols (CONFIG_KALLSYMS), and "
				       "cannot read /proc/kallsyms");
	else
		error_set(error,
			  "--kernel needs the addresses in /proc/kallsyms, which takes CAP_SYSLOG "
			  "and kernel.kptr_restrict at 1 or less (it is %ld); use sudo, or lower "
			  "that",
			  procfs_read_setting("kptr_restrict"));
	kernel_symbols_destroy(symbols);
	return NULL;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	array_deinit(&symbols->list);
	free(symbols->text);
	free(symbols);
}

struct kernel_function kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
	const struct kernel_symbol *list = symbols->list.items;
	size_t low = 0, high = symbols->list.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (list[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0 || address - list[low - 1].address > LONGEST_FUNCTION_BYTES)
		return (struct kernel_function){"[unknown]", "[kernel]"};
	return list[low - 1].function;
}

char *kernel_stack_read(pid_t pid, pid_t tid)
{
	return procfs_read(NULL, "%d/task/%d/stack", pid, tid);
}

/* [<0>] NAME+OFFSET/SIZE */
bool kernel_stack_next(char **text, struct kernel_function *function)
{
	char *line = strsep(text, "\n"), *blank = line ? strchr(line, ' ') : NULL;
	if (blank)
		*function = parse_function(blank + 1);
	return blank != NULL;
}
