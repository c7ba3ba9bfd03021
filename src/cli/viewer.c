#include "cli/viewer.h"

#include "base/cleanup.h"
#include "cli/message.h"
#include "top/compose.h"
#include "top/keys.h"

#include <string.h>

#define REFRESH_NSEC (500 * NSEC_PER_MSEC)
#define EAGER_REFRESH_NSEC (50 * NSEC_PER_MSEC) /* until there is something to show */

static void leave(void *context)
{
	struct viewer *viewer = context;
	if (viewer->is_up)
		screen_leave(viewer->screen);
	viewer->is_up = false;
	if (viewer->child_terminal)
		child_terminal_release(viewer->child_terminal);
	message_queue_close(&viewer->messages);
}

static bool enter(struct viewer *viewer)
{
	message_queue_open(&viewer->messages);
	if (viewer->child_terminal)
		child_terminal_hold(viewer->child_terminal);
	viewer->is_up = screen_enter(viewer->screen);
	if (!viewer->is_up)
		say("cannot take over the terminal; check TERM");
	return viewer->is_up;
}

static void resize(void *context)
{
	const struct viewer *viewer = context;
	if (viewer->child_terminal)
		child_terminal_resize(viewer->child_terminal);
}

static struct view view_of(const struct record_options *options, bool of_tasks)
{
	struct view view = options->output.view;
	view.metric = of_tasks ? METRIC_TASKS : METRIC_DEFAULT;
	return view;
}

static void start_panel(struct viewer *viewer, bool of_tasks)
{
	const struct record_options *options = viewer->session->options;
	struct view view = view_of(options, of_tasks);
	panel_init(&viewer->panel, options->settings.mode, &view);
	viewer->panel.can_switch = viewer->other != NULL;
}

bool viewer_init(struct viewer *viewer, struct session *session, int terminal, struct error *error)
{
	const struct record_options *options = session->options;
	bool of_tasks = options->output.view.metric == METRIC_TASKS;
	struct view view = view_of(options, of_tasks), other = view_of(options, !of_tasks);
	*viewer = (struct viewer){
		.session = session,
		.screen = screen_open(terminal, error),
		.recent = recent_create(&view),
		.other = options->settings.tasks && !view.threads.count ? recent_create(&other)
									: NULL,
		.messages = EMPTY_MESSAGE_QUEUE,
	};
	start_panel(viewer, of_tasks);
	session->screen =
		(struct session_screen){.context = viewer, .leave = leave, .resize = resize};
	if (!viewer->screen || !options->settings.launched)
		return viewer->screen != NULL;
	viewer->child_terminal =
		child_terminal_open(screen_fd(viewer->screen), session->standard_fds, error);
	return viewer->child_terminal != NULL;
}

void viewer_deinit(struct viewer *viewer)
{
	if (viewer->child_terminal)
		child_terminal_close(viewer->child_terminal);
	if (viewer->screen)
		screen_close(viewer->screen);
	panel_deinit(&viewer->panel);
	recent_destroy(viewer->recent);
	if (viewer->other)
		recent_destroy(viewer->other);
}

struct sink *viewer_sink(const struct viewer *viewer)
{
	return sink_tee(recent_sink(viewer->recent),
			viewer->other ? recent_sink(viewer->other) : NULL);
}

static void switch_metric(struct viewer *viewer)
{
	bool of_tasks = !viewer->panel.of_tasks;
	SWAP(viewer->recent, viewer->other);
	panel_deinit(&viewer->panel);
	start_panel(viewer, of_tasks);
	panel_show(&viewer->panel, recent_summarize(viewer->recent));
}

static void refresh_summary(struct viewer *viewer)
{
	struct panel *panel = &viewer->panel;
	if (viewer->is_up && !panel->paused)
		panel_show(panel, recent_summarize(viewer->recent));
	bool is_blank = viewer->is_up && !panel->paused && !panel->summary.slice->duration_usec;
	viewer->refresh_due_nsec = now_nsec() + (is_blank ? EAGER_REFRESH_NSEC : REFRESH_NSEC);
}

static void draw(struct viewer *viewer, bool afresh)
{
	struct winsize size = screen_size(viewer->screen);
	struct screen_status status = {
		.message = message_queue_current(&viewer->messages),
		.recording_path = viewer->session->options->output.path,
		.output_bytes = viewer->child_terminal
					? child_terminal_held_bytes(viewer->child_terminal)
					: 0,
	};
	AUTO(text_grid_deinit) struct text_grid grid = {.width = size.ws_col};
	compose_screen(&grid, size.ws_row, &viewer->panel, &status);
	screen_paint(viewer->screen, &grid, afresh);
}

/* Returns false to quit. */
static bool take_keys(struct viewer *viewer)
{
	for (int key; (key = screen_read_key()) != NO_KEY;) {
		switch (press_key(&viewer->panel, key)) {
		case REQUEST_QUIT:
			return false;
		case REQUEST_RESET:
			recent_reset(viewer->recent);
			if (viewer->other)
				recent_reset(viewer->other);
			refresh_summary(viewer);
			break;
		case REQUEST_SWITCH:
			switch_metric(viewer);
			break;
		case REQUEST_REPAINT:
			draw(viewer, true);
			break;
		case REQUEST_DISMISS:
			message_queue_dismiss(&viewer->messages);
			break;
		case REQUEST_NOTHING:
			break;
		}
	}
	return true;
}

/*
 * In the background the recording goes on without a screen, as it does after a hangup that a
 * launched command survives. Returns false to quit.
 */
static bool update(struct viewer *viewer)
{
	bool is_ours = screen_is_ours(viewer->screen);
	if (!is_ours && viewer->is_up)
		leave(viewer);
	if (is_ours && !viewer->is_up && !enter(viewer))
		return false;
	if (now_nsec() >= viewer->refresh_due_nsec)
		refresh_summary(viewer);
	if (!is_ours)
		return viewer->child_terminal || !screen_has_hung_up(viewer->screen);
	if (!take_keys(viewer))
		return false;
	draw(viewer, false);
	return true;
}

bool viewer_run(struct viewer *viewer)
{
	bool ended = false;
	panel_show(&viewer->panel, recent_summarize(viewer->recent));
	if (!screen_is_ours(viewer->screen))
		leave(viewer);
	while (!ended && update(viewer)) {
		int64_t left_nsec = MAX(viewer->refresh_due_nsec - now_nsec(), 0);
		ended = !session_wait(viewer->session, (int)(left_nsec / NSEC_PER_MSEC) + 1,
				      viewer->is_up ? screen_fd(viewer->screen) : -1);
	}
	leave(viewer);
	return ended;
}

void viewer_print_final_list(struct viewer *viewer)
{
	if (viewer->child_terminal)
		child_terminal_close(TAKE(viewer->child_terminal));
	if (!viewer->panel.paused)
		panel_show(&viewer->panel, recent_summarize(viewer->recent));
	AUTO(text_grid_deinit)
	struct text_grid grid = {.width = screen_size(viewer->screen).ws_col};
	compose_final_list(&grid, &viewer->panel);
	array_for_each (line, &grid.lines) {
		int size = (int)strlen(line->text);
		while (size > 0 && line->text[size - 1] == ' ')
			size--;
		dprintf(screen_fd(viewer->screen), "%.*s\n", size, line->text);
	}
}
