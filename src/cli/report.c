#include "cli/commands.h"
#include "cli/replay.h"

static const char help[] =
	"Usage: sprof report [OPTIONS] [FILE...]\n"
	"Summarises streams that sprof --jsonl wrote, merging them all.\n"
	"With no FILE, or for -, it reads standard input.\n"
	"\n"
	"  sprof report app.jsonl\n"
	"  sprof report --tree --thread worker app.jsonl\n"
	"  sprof report --diff before.jsonl after.jsonl\n"
	"\n"
	"Reports:\n"
	"      --tree             the call tree, with branches under 1% folded\n"
	"      --callers FUNC     who calls FUNC, and what it calls; a part of the name\n"
	"                         will do\n"
	"      --diff BASELINE    what grew and what shrank since that stream\n"
	"      --limit N          the number of rows in each table\n"
	"  -h, --help             show this text\n";

int report_main(int argc, char **argv)
{
	return replay_main(&(struct replay_command){"report", help, false}, argc, argv);
}
