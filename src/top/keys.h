/* What each key does. */
#pragma once

#include "top/panel.h"

/* A key is a Unicode character, or one of these. */
enum key {
	NO_KEY = -1,
	ESCAPE = 0x1b,
	BACKSPACE = 0x7f,
	ARROW_UP = 0x110000,
	ARROW_DOWN,
	ARROW_LEFT,
	ARROW_RIGHT,
	PAGE_UP,
	PAGE_DOWN,
	HOME,
	END,
};

/* What a key asks of the panel's owner. */
enum request {
	REQUEST_NOTHING,
	REQUEST_QUIT,
	REQUEST_RESET,
	REQUEST_REPAINT,
	REQUEST_DISMISS,
	REQUEST_SWITCH /* between threads and tasks */
};

enum request press_key(struct panel *panel, int key);

/* The help for every key, one a line. */
extern const char keys_help[];
/* The keys that apply now, in one line. A new string. */
char *keys_hint(const struct panel *panel);
