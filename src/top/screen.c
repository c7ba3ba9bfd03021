#define NCURSES_WIDECHAR 1

#include "top/screen.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/text/fit.h"
#include "top/keys.h"
#include "top/terminal_restore.h"

#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <wchar.h>

/* From term.h, which would also make macros of words such as `lines`. */
int setupterm(const char *name, int fd, int *status);
struct term *set_curterm(struct term *terminal);
int del_curterm(struct term *terminal);

enum { ESCAPE_DELAY_MSEC = 50, DEFAULT_COLOR = -1, USUAL_WIDTH = 80, USUAL_HEIGHT = 24 };

struct screen {
	FILE *file;
	SCREEN *curses; /* NULL until it is first entered */
	attr_t styles[STYLE_COUNT];
};

static const char *capability(const char *name)
{
	const char *text = tigetstr(name);
	return text ? text : "";
}

static bool check_type(int fd, struct error *error)
{
	const char *type = getenv("TERM");
	int status;
	if (!type || !*type)
		return error_set(error, "TERM is not set; set it to the terminal's type, such as "
					"TERM=xterm");
	if (setupterm(type, fd, &status) != OK)
		return error_set(error, "the terminal type '%s' is unknown here; try TERM=xterm",
				 type);
	bool moves_cursor = *capability("cup");
	del_curterm(set_curterm(NULL));
	return moves_cursor ||
	       error_set(error,
			 "a terminal of type '%s' cannot show a full screen; try TERM=xterm, or "
			 "leave out 'top' for a summary",
			 type);
}

/* Keys come from the terminal that is drawn on, wherever standard input leads. */
static int open_both_ways(int fd)
{
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR)
		return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	return open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
}

struct screen *screen_open(int fd, struct error *error)
{
	if (!check_type(fd, error))
		return NULL;
	AUTO_CLOSE int own = open_both_ways(fd);
	FILE *file = own < 0 ? NULL : fdopen(own, "r+");
	if (!file) {
		error_set_errno(error, "cannot read keys from the terminal");
		return NULL;
	}
	take_fd(&own);
	struct screen *screen = xcalloc(1, sizeof *screen);
	screen->file = file;
	return screen;
}

void screen_close(struct screen *screen)
{
	if (screen->curses)
		delscreen(screen->curses);
	fclose(screen->file);
	free(screen);
}

int screen_fd(const struct screen *screen)
{
	return fileno(screen->file);
}

struct winsize screen_size(const struct screen *screen)
{
	struct winsize size;
	if (ioctl(screen_fd(screen), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		return size;
	return (struct winsize){.ws_row = USUAL_HEIGHT, .ws_col = USUAL_WIDTH};
}

bool screen_has_hung_up(const struct screen *screen)
{
	return poll(&(struct pollfd){.fd = screen_fd(screen)}, 1, 0) > 0;
}

bool screen_is_ours(const struct screen *screen)
{
	pid_t foreground = tcgetpgrp(screen_fd(screen));
	return (foreground <= 0 || foreground == getpgrp()) && !screen_has_hung_up(screen);
}

static void choose_styles(attr_t styles[STYLE_COUNT])
{
	const char *no_color = getenv("NO_COLOR");
	styles[STYLE_BOLD] = styles[STYLE_WARNING] = A_BOLD;
	styles[STYLE_HEADING] = A_REVERSE;
	styles[STYLE_SELECTED] = A_BOLD | A_UNDERLINE;
	if ((no_color && *no_color) || !has_colors() || start_color() != OK ||
	    use_default_colors() != OK)
		return;
	init_pair(STYLE_SELECTED, COLOR_BLACK, COLOR_CYAN);
	init_pair(STYLE_WARNING, COLOR_RED, DEFAULT_COLOR);
	styles[STYLE_SELECTED] = COLOR_PAIR(STYLE_SELECTED);
	styles[STYLE_WARNING] |= COLOR_PAIR(STYLE_WARNING);
}

static void never_called(int signal)
{
	(void)signal;
}

/*
 * Unless SIGTSTP has a handler, curses ignores it during each update, which would discard one
 * that is waiting to be read from the session's descriptor.
 */
static void keep_stop_signal(void)
{
	if (signal(SIGTSTP, never_called) == SIG_IGN)
		signal(SIGTSTP, SIG_IGN);
}

static bool start_curses(struct screen *screen)
{
	keep_stop_signal();
	screen->curses = newterm(NULL, screen->file, screen->file);
	if (!screen->curses)
		return false;
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	typeahead(-1);
	set_escdelay(ESCAPE_DELAY_MSEC);
	choose_styles(screen->styles);
	return true;
}

bool screen_enter(struct screen *screen)
{
	struct termios modes = {0};
	tcgetattr(screen_fd(screen), &modes);
	if (screen->curses)
		def_shell_mode();
	else if (!start_curses(screen))
		return false;
	AUTO_FREE char *reset_sequence =
		xasprintf("%s%s%s%s", capability("sgr0"), capability("cnorm"), capability("rmkx"),
			  capability("rmcup"));
	terminal_restore_arm(screen_fd(screen), &modes, reset_sequence);
	refresh();
	curs_set(0);
	return true;
}

void screen_leave(struct screen *screen)
{
	endwin();
	fflush(screen->file);
	terminal_restore_disarm();
}

/* A character that the locale lacks becomes question marks, as wide as it was measured. */
static void paint_line(int row, const char *text, attr_t style)
{
	AUTO_ARRAY ARRAY(wchar_t) characters = {0};
	while (*text) {
		const char *start = text;
		wchar_t character = (wchar_t)utf8_next(&text);
		if (wcwidth(character) >= 0) {
			array_push(&characters, character);
			continue;
		}
		AUTO_FREE char *unknown = xstrndup(start, (size_t)(text - start));
		for (int width = text_width(unknown); width > 0; width--)
			array_push(&characters, L'?');
	}
	array_push(&characters, L'\0');
	attrset(style);
	mvhline(row, 0, ' ' | style, COLS);
	mvaddwstr(row, 0, characters.items);
}

void screen_paint(const struct screen *screen, const struct text_grid *grid, bool afresh)
{
	int height = (int)grid->lines.count;
	if (is_term_resized(height, grid->width))
		afresh |= resize_term(height, grid->width) == OK;
	if (afresh)
		clearok(curscr, true);
	erase();
	for (int row = 0; row < height; row++) {
		const struct grid_line *line = &grid->lines.items[row];
		paint_line(row, line->text, screen->styles[line->style]);
	}
	refresh();
}

int screen_read_key(void)
{
	static const struct {
		wint_t code;
		int key;
	} specials[] = {
		{KEY_UP, ARROW_UP},	  {KEY_DOWN, ARROW_DOWN}, {KEY_LEFT, ARROW_LEFT},
		{KEY_RIGHT, ARROW_RIGHT}, {KEY_PPAGE, PAGE_UP},	  {KEY_NPAGE, PAGE_DOWN},
		{KEY_HOME, HOME},	  {KEY_END, END},	  {KEY_BACKSPACE, BACKSPACE},
		{KEY_ENTER, '\n'},	  {KEY_F(1), '?'},
	};
	wint_t code;
	int kind;
	while ((kind = get_wch(&code)) == KEY_CODE_YES)
		for (size_t i = 0; i < COUNT_OF(specials); i++)
			if (specials[i].code == code)
				return specials[i].key;
	return kind == OK ? (int)code : NO_KEY;
}
