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
	if (viewer->capture)
		capture_release(viewer->capture);
	inbox_close(&viewer->inbox);
}

static bool enter(struct viewer *viewer)
{
	inbox_open(&viewer->inbox);
	if (viewer->capture)
		capture_hold(viewer->capture);
	viewer->is_up = screen_enter(viewer->screen);
	if (!viewer->is_up)
		say("cannot take over the terminal; check TERM");
	return viewer->is_up;
}

static void resize(void *context)
{
	const struct viewer *viewer = context;
	if (viewer->capture)
		capture_resize(viewer->capture);
}

bool viewer_init(struct viewer *viewer, struct session *session, int terminal, struct error *error)
{
	const struct record_options *options = session->options;
	const struct view *view = &options->plan.view;
	*viewer = (struct viewer){
		.session = session,
		.screen = screen_open(terminal, error),
		.recent = recent_create(view),
		.inbox = EMPTY_INBOX,
	};
	panel_init(&viewer->panel, options->settings.mode, view);
	session->screen =
		(struct session_screen){.context = viewer, .leave = leave, .resize = resize};
	if (!viewer->screen || !options->settings.launched)
		return viewer->screen != NULL;
	viewer->capture = capture_open(screen_fd(viewer->screen), session->standard_fds, error);
	return viewer->capture != NULL;
}

void viewer_deinit(struct viewer *viewer)
{
	if (viewer->capture)
		capture_close(viewer->capture);
	if (viewer->screen)
		screen_close(viewer->screen);
	panel_deinit(&viewer->panel);
	recent_destroy(viewer->recent);
}

static void take_picture(struct viewer *viewer)
{
	struct panel *panel = &viewer->panel;
	if (viewer->is_up && !panel->paused)
		panel_show(panel, recent_picture(viewer->recent));
	bool is_blank = viewer->is_up && !panel->paused && !panel->picture.slice->duration_usec;
	viewer->picture_due_nsec = now_nsec() + (is_blank ? EAGER_REFRESH_NSEC : REFRESH_NSEC);
}

static void draw(struct viewer *viewer, bool afresh)
{
	struct winsize size = screen_size(viewer->screen);
	struct news news = {
		.message = inbox_current(&viewer->inbox),
		.recording_path = viewer->session->options->plan.path,
		.output_bytes = viewer->capture ? capture_held_bytes(viewer->capture) : 0,
	};
	AUTO(sheet_deinit) struct sheet sheet = {.width = size.ws_col};
	compose_screen(&sheet, size.ws_row, &viewer->panel, &news);
	screen_paint(viewer->screen, &sheet, afresh);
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
			take_picture(viewer);
			break;
		case REQUEST_REPAINT:
			draw(viewer, true);
			break;
		case REQUEST_DISMISS:
			inbox_dismiss(&viewer->inbox);
			break;
		case REQUEST_NOTHING:
			break;
		}
	}
	return true;
}

/*
 * In the background the recording goes on without a screen. So it does after a hangup, for a
 * command that survives it. Returns false to quit.
 */
static bool attend(struct viewer *viewer)
{
	bool is_ours = screen_is_ours(viewer->screen);
	if (!is_ours && viewer->is_up)
		leave(viewer);
	if (is_ours && !viewer->is_up && !enter(viewer))
		return false;
	if (now_nsec() >= viewer->picture_due_nsec)
		take_picture(viewer);
	if (!is_ours)
		return viewer->capture || !screen_has_hung_up(viewer->screen);
	if (!take_keys(viewer))
		return false;
	draw(viewer, false);
	return true;
}

bool viewer_run(struct viewer *viewer)
{
	bool ended = false;
	panel_show(&viewer->panel, recent_picture(viewer->recent));
	if (!screen_is_ours(viewer->screen))
		leave(viewer);
	while (!ended && attend(viewer)) {
		int64_t left_nsec = MAX(viewer->picture_due_nsec - now_nsec(), 0);
		ended = !session_wait(viewer->session, (int)(left_nsec / NSEC_PER_MSEC) + 1,
				      viewer->is_up ? screen_fd(viewer->screen) : -1);
	}
	leave(viewer);
	return ended;
}

void viewer_print_epilogue(struct viewer *viewer)
{
	if (viewer->capture)
		capture_close(TAKE(viewer->capture));
	if (!viewer->panel.paused)
		panel_show(&viewer->panel, recent_picture(viewer->recent));
	AUTO(sheet_deinit) struct sheet sheet = {.width = screen_size(viewer->screen).ws_col};
	compose_epilogue(&sheet, &viewer->panel);
	array_for_each (line, &sheet.lines) {
		int size = (int)strlen(line->text);
		while (size > 0 && line->text[size - 1] == ' ')
			size--;
		dprintf(screen_fd(viewer->screen), "%.*s\n", size, line->text);
	}
}
