#include "top/keys.h"

#include "base/alloc.h"
#include "base/utf8.h"

#include <string.h>

#define CONTROL(letter) ((letter) - 'A' + 1)

const char keys_help[] = "  Up Down j k      select a row; also PgUp, PgDn, Home and End\n"
			 "  s Right Left     sort by the next or the previous column\n"
			 "  t Tab            switch between functions and threads\n"
			 "  w                switch between functions and what is waited on\n"
			 "  m                with --tasks: switch between threads and tasks\n"
			 "  Enter            show only the selected thread's functions\n"
			 "  c                show or hide the callers of the selected function\n"
			 "  l                tell the lines of a function apart, or merge them\n"
			 "  /                filter by a part of the name or file\n"
			 "  Esc              drop the filter, or the chosen thread, or a message\n"
			 "  p Space          pause the picture; sampling goes on\n"
			 "  r                reset: forget what has been counted\n"
			 "  Ctrl-L           draw the screen again\n"
			 "  ? h              help\n"
			 "  q                quit; a command that sprof started gets SIGTERM\n";

static const char *listing_hint(const struct panel *panel)
{
	if (panel->listing == LISTING_WAITS)
		return "w functions";
	if (panel->listing == LISTING_THREADS)
		return "t functions  Enter open  s sort";
	return panel->of_tasks ? "w waits  c callers  s sort"
			       : "t threads  w waits  c callers  s sort";
}

char *keys_hint(const struct panel *panel)
{
	if (panel->shows_help)
		return xstrdup("Any key returns");
	const char *other = panel->of_tasks ? "m threads  " : "m tasks  ";
	return xasprintf("q quit  ? help  %s%s  / filter  p pause", panel->can_switch ? other : "",
			 listing_hint(panel));
}

static void erase_character(char *text)
{
	char *last = text;
	for (const char *next = text; *next; utf8_next(&next))
		last = text + (next - text);
	*last = '\0';
}

static void type_into_filter(struct panel *panel, int key)
{
	size_t size = strlen(panel->filter);
	if (key == ESCAPE || key == CONTROL('U'))
		panel->filter[0] = '\0';
	else if (key == BACKSPACE || key == '\b')
		erase_character(panel->filter);
	else if (key >= ' ' && size + UTF8_MAX_BYTES < sizeof panel->filter)
		panel->filter[size + utf8_write((uint32_t)key, panel->filter + size)] = '\0';
	panel->typing = key != ESCAPE && key != '\n';
	panel_update(panel);
}

/* How many rows the key moves the selection. */
static ptrdiff_t motion(const struct panel *panel, int key)
{
	switch (key) {
	case ARROW_UP:
	case 'k':
		return -1;
	case ARROW_DOWN:
	case 'j':
		return 1;
	case PAGE_UP:
		return -(ptrdiff_t)panel->page_size;
	case PAGE_DOWN:
		return (ptrdiff_t)panel->page_size;
	case HOME:
		return -(ptrdiff_t)panel->rows.count;
	case END:
		return (ptrdiff_t)panel->rows.count;
	default:
		return 0;
	}
}

/* A thread has one column for each measure. */
static void step_sort(struct panel *panel, int direction)
{
	int count = panel->measure_count * COLUMNS_PER_MEASURE;
	int step = direction * (panel->listing == LISTING_THREADS ? COLUMNS_PER_MEASURE : 1);
	panel->query.sort_column =
		panel_column_at(panel, (panel_sorted_position(panel) + count + step) % count);
	panel_update(panel);
}

static void switch_listing(struct panel *panel)
{
	if (panel->of_tasks)
		return;
	panel->query.pid = 0;
	panel_list(panel, panel->listing == LISTING_THREADS ? LISTING_FUNCTIONS : LISTING_THREADS);
}

static void open_selection(struct panel *panel)
{
	const struct top_row *selection = panel_selection(panel);
	if (!selection || !selection->thread) {
		panel->shows_callers = true;
		return;
	}
	const struct run_thread *thread = run_thread(&panel->summary.slice->run, selection->thread);
	panel->query.pid = thread->pid;
	panel->query.tid = thread->tid;
	panel_list(panel, LISTING_FUNCTIONS);
}

static enum request step_back(struct panel *panel)
{
	if (panel->filter[0])
		type_into_filter(panel, ESCAPE);
	else if (panel->query.pid)
		switch_listing(panel);
	else
		return REQUEST_DISMISS;
	return REQUEST_NOTHING;
}

static enum request run_key_command(struct panel *panel, int key)
{
	switch (key) {
	case 'q':
	case 'Q':
		return REQUEST_QUIT;
	case 'r':
		panel->paused = false;
		return REQUEST_RESET;
	case CONTROL('L'):
		return REQUEST_REPAINT;
	case ESCAPE:
		return step_back(panel);
	case 's':
	case ARROW_RIGHT:
	case ARROW_LEFT:
		step_sort(panel, key == ARROW_LEFT ? -1 : 1);
		break;
	case 't':
	case '\t':
		switch_listing(panel);
		break;
	case 'w':
		panel_list(panel,
			   panel->listing == LISTING_WAITS ? LISTING_FUNCTIONS : LISTING_WAITS);
		break;
	case 'm':
		return panel->can_switch ? REQUEST_SWITCH : REQUEST_NOTHING;
	case '\n':
		open_selection(panel);
		break;
	case 'c':
		panel->shows_callers = !panel->shows_callers;
		break;
	case 'l':
		panel->query.lines = !panel->query.lines;
		panel_update(panel);
		break;
	case '/':
		panel->typing = true;
		break;
	case 'p':
	case ' ':
		panel->paused = !panel->paused;
		break;
	case '?':
	case 'h':
		panel->shows_help = true;
		break;
	default:
		break;
	}
	return REQUEST_NOTHING;
}

enum request press_key(struct panel *panel, int key)
{
	if (panel->shows_help)
		panel->shows_help = false;
	else if (panel->typing && key < ARROW_UP)
		type_into_filter(panel, key);
	else if (motion(panel, key))
		panel_move(panel, motion(panel, key));
	else
		return run_key_command(panel, key);
	return REQUEST_NOTHING;
}
