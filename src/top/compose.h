/* Lays out the whole screen. On a short screen, other parts are dropped to keep the list. */
#pragma once

#include "top/panel.h"
#include "top/text_grid.h"

/* What the screen shows besides the profile. */
struct screen_status {
	const char *message;	    /* or NULL */
	const char *recording_path; /* or NULL */
	uint64_t output_bytes;	    /* the command's, held back */
};

/* Also scrolls the panel to fit. */
void compose_screen(struct text_grid *grid, size_t height, struct panel *panel,
		    const struct screen_status *status);
/* The top of the list, to be left on the terminal. */
void compose_final_list(struct text_grid *grid, const struct panel *panel);
