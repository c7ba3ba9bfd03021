#include "export/text/dump.h"

#include "analysis/filter.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/dump_core.h"
#include "cli/message.h"
#include "cli/session.h"
#include "stream/output.h"

static const struct record_command command = {
	.name = PROGRAM_NAME " dump",
	/* clang-format off */
	.usage =
	"usage: " PROGRAM_NAME " dump [OPTIONS] --pid PID      or --name, --cgroup, --all\n"
	"       " PROGRAM_NAME " dump [OPTIONS] --core FILE    from the kernel or from gcore\n"
	"\n"
	"Prints the stack of every thread and task once, with what it waits on. Names\n"
	"the holders of locks, and reports deadlocks.\n",
	/* clang-format on */
	.snapshot = true,
};

struct text_sink {
	struct sink sink;
	struct output *output;
	bool is_filtered;
};

static struct output *output_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct text_sink, sink)->output;
}

static bool print_window(struct sink *sink, const struct run *run, const struct window *window,
			 struct error *error)
{
	if (!window->entries.count && !window->task_list.count &&
	    CONTAINER_OF(sink, struct text_sink, sink)->is_filtered)
		fputs("No thread matches these filters.\n", output_file(output_of(sink)));
	else
		write_dump(output_file(output_of(sink)), run, window);
	return output_commit(output_of(sink), error);
}

static void destroy_text(struct sink *sink)
{
	output_destroy(output_of(sink));
	free(sink);
}

static struct sink *open_text(const char *path, struct view view)
{
	static const struct sink_ops ops = {.window = print_window, .destroy = destroy_text};
	struct error error;
	struct output *output = output_open(path, 0, &error);
	if (!output) {
		say("%s", error.message);
		return NULL;
	}
	struct text_sink *text = xcalloc(1, sizeof *text);
	*text = (struct text_sink){{&ops}, output, view_filters(&view)};
	view.tidies_imports = false;
	return sink_filtered(&text->sink, &view);
}

int dump_main(int argc, char **argv)
{
	AUTO(record_options_deinit) struct record_options options;
	int status = record_options_parse(&options, &command, argc, argv);
	if (status != OPTIONS_PARSED)
		return status;

	struct session session;
	session_init(&session, &options);
	struct sink *sink = output_options_is_text(&options.output)
				    ? open_text(options.output.path, options.output.view)
				    : session_open_output(&session);
	if (options.core.path)
		return dump_core(&options, sink);
	status = session_start(&session, sink);
	return status != 0 ? status : session_finish(&session);
}
