/* What the summary, top and the page all say of a recording, in the same words. */
#pragma once

#include "analysis/comparison.h"
#include "analysis/ready_time.h"
#include "export/text/number_format.h"

#define WHOLE_RECORDING " in the whole recording"

/*
 * Each returns a new string, or NULL if there is nothing to say. `when` follows the first words. It
 * is "", or says what the figures cover if that is more than is shown, as WHOLE_RECORDING does.
 */

/* User and system time, and page faults. */
char *usage_remark(const struct stats *stats, enum mode mode, const char *when);
char *starvation_remark(struct ready_time ready, const char *when);
char *throttling_remark(const struct stats *stats, const char *when);

/* From the view's samples if they can tell, and otherwise from the stats, which `when` is for. */
char *profile_starvation_remark(const struct profile *profile, const char *when);

/* Why each module has no names, if a tenth or more of the view or of its time on CPU has none. */
word_list unnamed_remarks(const struct profile *profile);

/* That the stacks of resident growth are estimates, if a twentieth or more is. */
char *resident_estimate_remark(const struct profile *profile);
/* Explains each marker under which a twentieth or more of the growth that stayed stands. */
word_list resident_marker_remarks(const struct profile *profile);

/* Explains that marker if the profile has it; otherwise NULL. */
const char *ended_children_note(const struct profile *profile);

/* "9,530 goroutines on average", for this much time of a profile of tasks. Never NULL. */
char *average_remark(const struct profile *tasks, uint64_t usec);
/* How often and how long event loops were blocked, and where most. */
char *loop_block_remark(const struct profile *profile, const char *when);

/* That the target died of a signal. */
char *signal_remark(const struct profile *profile);

/* What the view leaves out or changes, a phrase for each option. */
word_list view_remarks(const struct profile *profile);
/* The same for all but its state and its range. */
word_list selection_remarks(const struct view *view);

/* An amount, or with rates, one a second. */
struct number_text as_compared(const struct comparison *comparison, double amount);
/* "1.00 s before, 1.02 s after (+2.0%), within sampling noise" */
char *change_remark(const struct comparison *comparison, struct change change);
/* That the two cover different lengths of time. */
char *length_remark(const struct comparison *comparison);
