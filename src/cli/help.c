#include "cli/help.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 80 };

static const char common[] =
	"  -p, --pid PID[,PID]    a running process\n"
	"      --name PATTERN     or all whose name matches, later ones too\n"
	"  -d, --duration TIME    stop after this long; a bare number is seconds\n"
	"  -o, --output FILE      write FILE.html, .svg, .jsonl, .pb.gz or the like\n"
	"      --jsonl            stream the recording to standard output\n"
	"  -m, --mode MODE        wall (default: running and waiting), cpu, gil or heap\n"
	"  -i, --interval TIME    between samples (default 1ms), or a rate like 100Hz\n"
	"      --memory           also find the stacks that grow resident memory\n"
	"      --waits            show what was waited on, and who held each lock\n"
	"      --mine             show only your own code\n"
	"      --tree             show the call tree\n"
	"  -h, --help             show this\n";

static bool is_common(const char *name)
{
	for (const char *next = common; (next = strstr(next, "--")); next += strlen("--"))
		if (strncmp(next + strlen("--"), name, strlen(name)) == 0 &&
		    isspace((unsigned char)next[strlen("--") + strlen(name)]))
			return true;
	return false;
}

void help_print_brief(const char *command, const struct option *all)
{
	printf("%s\n%s --help=all explains the others:", common, command);
	int column = WIDTH;
	for (; all->name; all++) {
		if (is_common(all->name))
			continue;
		if (column + (int)(strlen(" --") + strlen(all->name)) > WIDTH)
			column = printf("\n   ");
		column += printf(" --%s", all->name);
	}
	putchar('\n');
}
