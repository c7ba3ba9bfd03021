/* Finds the anchors of a runtime whose frames point to nothing on the C stack. */
#pragma once

#include "runtime/dispatch_table.h"
#include "unwind/walk.h"

/* Each call of the evaluation loop gets the frames up to and with the next entry frame. */
void anchor_by_entries(struct frame_list *frames, const struct walk *native,
		       const struct dispatch_table *dispatch);
