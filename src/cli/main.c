#include "base/macros.h"
#include "cli/commands.h"

#include <locale.h>
#include <string.h>

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
} commands[] = {
	{"report", report_main},
	{"convert", convert_main},
	{"dump", dump_main},
	{"top", top_main},
};

int main(int argc, char **argv)
{
	/* Only the character set: numbers in every format keep their point. */
	setlocale(LC_CTYPE, "");
	for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].main(argc - 1, argv + 1);
	return record_main(argc, argv);
}
