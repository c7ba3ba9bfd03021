/* The parts that text.c puts together. */
#pragma once

#include "export/text/report.h"

/* `role` goes before the title: "Before: ", "After: " or "". */
void put_heading(const struct text_output *out, const struct profile *profile, const char *role);

/* These start with an empty line. */
typedef void section_writer(struct report *report, const struct section *section);

section_writer put_functions, put_tree, put_callers, put_changes;

void put_own_code(struct report *report);
void put_task_places(struct report *report);
void put_loop_blocks(struct report *report);
void put_wait_summary(struct report *report);
void put_waits(struct report *report);
void put_source(struct report *report);
void put_longest(struct report *report);
void put_resident_memory(struct report *report);
void put_given_back(struct report *report);
void put_jumps(struct report *report);
void put_rises(struct report *report);
void put_threads(struct report *report);
void put_processes(struct report *report);
void put_quality(struct report *report);

/* Which growth is estimated, or has no stack. These two start with no empty line. */
void put_resident_remarks(const struct report *report);
void put_first_touch_remark(const struct report *report);
