#include "cli/commands.h"
#include "cli/replay.h"

/* clang-format off */
static const char help[] =
	"Usage: " PROGRAM_NAME " convert (-f FORMAT | -o FILE) [OPTIONS] [FILE...]\n"
	"Writes streams that sprof --jsonl wrote in another format, merging them all.\n"
	"With no FILE, or for -, it reads standard input.\n"
	"\n"
	"  " PROGRAM_NAME " convert -o app.pb.gz app.jsonl\n"
	"  " PROGRAM_NAME " convert -o app.svg --state running app.jsonl\n"
	"  " PROGRAM_NAME " convert -o app.speedscope.json --split-threads app.jsonl\n"
	"\n"
	"  -h, --help             show this text\n";
/* clang-format on */

int convert_main(int argc, char **argv)
{
	return replay_main(&(struct replay_command){"convert", help, true}, argc, argv);
}
