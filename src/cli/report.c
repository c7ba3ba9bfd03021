#include "cli/commands.h"
#include "cli/replay.h"

/* clang-format off */
static const char help[] =
	"Usage: " PROGRAM_NAME " report [OPTIONS] [FILE...]\n"
	"Summarises streams that sprof --jsonl wrote, merging them all.\n"
	"With no FILE, or for -, it reads standard input.\n"
	"\n"
	"  " PROGRAM_NAME " report app.jsonl\n"
	"  " PROGRAM_NAME " report --mine --sort total app.jsonl\n"
	"  " PROGRAM_NAME " report --source load_orders app.jsonl\n"
	"  " PROGRAM_NAME " report --diff before.jsonl --fail-over 10 after.jsonl\n"
	"\n"
	"  -h, --help             show this text\n";
/* clang-format on */

int report_main(int argc, char **argv)
{
	return replay_main(&(struct replay_command){"report", help, false}, argc, argv);
}
