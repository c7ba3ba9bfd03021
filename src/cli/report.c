#include "cli/commands.h"
#include "cli/replay.h"

static const char help[] = "Usage: sprof report [OPTIONS] [FILE...]\n"
			   "Summarises streams that sprof --jsonl wrote, merging them all.\n"
			   "With no FILE, or for -, it reads standard input.\n"
			   "\n"
			   "  sprof report app.jsonl\n"
			   "  sprof report --mine --sort total app.jsonl\n"
			   "  sprof report --source load_orders app.jsonl\n"
			   "  sprof report --diff before.jsonl --fail-over 10 after.jsonl\n"
			   "\n"
			   "  -h, --help             show this text\n";

int report_main(int argc, char **argv)
{
	return replay_main(&(struct replay_command){"report", help, false}, argc, argv);
}
