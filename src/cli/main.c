#include "cli/commands.h"
#include "cli/message.h"

#include <locale.h>
#include <string.h>

/* Commands join the build as they are written. */
#pragma weak record_main
#pragma weak dump_main
#pragma weak report_main
#pragma weak convert_main
#pragma weak top_main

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
		if (commands[i].main && strcmp(argv[1], commands[i].name) == 0)
			return commands[i].main(argc - 1, argv + 1);
	return record_main ? record_main(argc, argv) : usage_error("this build cannot record");
}
