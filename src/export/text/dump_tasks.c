#include "export/text/dump_tasks.h"

#include "analysis/phase.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "export/text/number_format.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	LINE_WIDTH = 75,
	MOST_MEMBERS_SHOWN = 200,
	MOST_NESTED_TASKS = 32, /* a task below that, or in a cycle, only names who awaits it */
	NESTED_INDENT = 4,
};

#define BEING_GROUPED UINT32_MAX

/* What the tasks of a group share. It has no padding. */
struct task_group_key {
	struct activity activity;
	string_id kind;
	stack_id creator;
	uint32_t parent; /* the row of the group that awaits them, or 0 */
};

struct task_group {
	uint32_t row;
	int nesting;
	ARRAY(const struct listed_task *) members;
	ARRAY(const struct task_group *) children;
};

struct task_groups {
	struct stack_printer *printer;
	const struct listed_task *tasks;
	struct map by_id;
	uint32_t *rows; /* of each task's group; 0 until it has one */
	struct table groups;
};

static struct task_group *group_at(const struct task_groups *all, uint32_t row)
{
	return table_value(&all->groups, row);
}

static const struct listed_task *awaiter_of(const struct task_groups *all,
					    const struct listed_task *task)
{
	return task->awaited_by ? map_get(&all->by_id, task->awaited_by) : NULL;
}

static uint32_t add_to_group(struct task_groups *all, const struct listed_task *task, int depth)
{
	uint32_t *row = &all->rows[task - all->tasks];
	if (*row)
		return *row == BEING_GROUPED ? 0 : *row;
	*row = BEING_GROUPED;
	const struct listed_task *awaiter = awaiter_of(all, task);
	uint32_t parent =
		awaiter && depth < MOST_NESTED_TASKS ? add_to_group(all, awaiter, depth + 1) : 0;
	if (parent && group_at(all, parent)->nesting == MOST_NESTED_TASKS)
		parent = 0;
	struct task_group_key key = {task->activity, task->kind, task->creator, parent};
	*row = table_add(&all->groups, &key, sizeof key);
	struct task_group *group = group_at(all, *row);
	group->row = *row;
	group->nesting = parent ? group_at(all, parent)->nesting + 1 : 0;
	array_push(&group->members, task);
	return *row;
}

static int largest_first(const void *a, const void *b)
{
	const struct task_group *left = *(const struct task_group *const *)a,
				*right = *(const struct task_group *const *)b;
	return COMPARE(right->members.count, left->members.count) ?: COMPARE(left->row, right->row);
}

static const char *text_of(const struct task_groups *all, string_id id)
{
	return catalog_string(&all->printer->run->catalog, id);
}

/* A task with neither a name nor a number is known by its address. */
static int put_name(const struct task_groups *all, const struct listed_task *task)
{
	if (task->name)
		return put_printable(all->printer->file, text_of(all, task->name));
	return fprintf(all->printer->file, task->id > UINT32_MAX ? "%#" PRIx64 : "%" PRIu64,
		       task->id);
}

static void put_members(const struct task_groups *all, const struct task_group *group, int indent)
{
	FILE *file = all->printer->file;
	size_t shown = MIN(group->members.count, MOST_MEMBERS_SHOWN);
	int column = LINE_WIDTH + 1;
	for (size_t i = 0; i < shown; i++) {
		if (column > LINE_WIDTH)
			column = fprintf(file, "\n%*s ", indent, "");
		column += fprintf(file, " ");
		column += put_name(all, group->members.items[i]);
		column += fprintf(file, i + 1 < group->members.count ? "," : "");
	}
	if (shown < group->members.count)
		fprintf(file, " and %s more", as_count(group->members.count - shown).text);
}

static void put_title(const struct task_groups *all, const struct task_group *group, int indent)
{
	static const char *const phases[PHASE_COUNT] = {[PHASE_CPU] = "running",
							[PHASE_WAITING] = "waiting",
							[PHASE_QUEUED] = "ready to run"};
	FILE *file = all->printer->file;
	const struct listed_task *first = group->members.items[0],
				 *awaiter = awaiter_of(all, first);
	AUTO_FREE char *kind = xstrdup(text_of(all, first->kind));
	fprintf(file, "\n%*s", indent, "");
	if (group->members.count == 1) {
		*kind = (char)toupper((unsigned char)*kind);
		put_printable(file, kind);
		fputc(' ', file);
		put_name(all, first);
	} else {
		fprintf(file, "%s ", as_count(group->members.count).text);
		put_printable(file, kind);
		fputc('s', file);
	}
	bool has_one_awaiter = awaiter != NULL;
	array_for_each (member, &group->members)
		has_one_awaiter &= (*member)->awaited_by == first->awaited_by;
	if (has_one_awaiter || group->nesting)
		fputs(has_one_awaiter ? ", awaited by " : ", awaited by those above", file);
	if (has_one_awaiter)
		put_name(all, awaiter);
	fprintf(file, ": %s%s", phases[phase_of(&first->activity)],
		first->activity.waits_on ? " on " : "");
	put_printable(file, text_of(all, first->activity.waits_on));
	if (group->members.count > 1)
		put_members(all, group, indent);
	fputc('\n', file);
}

static void put_children(const struct task_groups *all, struct task_group *parent);

static void put_group(const struct task_groups *all, struct task_group *group)
{
	struct stack_printer *printer = all->printer;
	const struct catalog *catalog = &printer->run->catalog;
	const struct listed_task *first = group->members.items[0];
	int indent = group->nesting * NESTED_INDENT;
	put_title(all, group, indent);
	put_stack(printer, run_thread(printer->run, first->activity.thread)->pid,
		  first->activity.stack, indent);
	if (first->creator) {
		fprintf(printer->file, "%*s  created by ", indent, "");
		put_frame(printer,
			  catalog_frame(catalog, catalog_stack(catalog, first->creator).frames[0]));
		fputc('\n', printer->file);
	}
	put_children(all, group);
}

static void put_children(const struct task_groups *all, struct task_group *parent)
{
	array_sort(&parent->children, largest_first);
	array_for_each (child, &parent->children)
		put_group(all, group_at(all, (*child)->row));
	array_deinit(&parent->children);
	array_deinit(&parent->members);
}

void put_tasks(struct stack_printer *printer, const struct listed_task *tasks, size_t count)
{
	AUTO_FREE uint32_t *rows = xcalloc(count, sizeof *rows);
	struct task_groups all = {printer, tasks, .rows = rows,
				  .groups = TABLE_OF(struct task_group)};
	for (size_t i = 0; i < count; i++)
		map_put(&all.by_id, tasks[i].id, (void *)&tasks[i]);
	for (size_t i = 0; i < count; i++)
		add_to_group(&all, &tasks[i], 0);

	struct task_group top = {0};
	for (uint32_t row = 1; row <= table_count(&all.groups); row++) {
		uint32_t parent =
			((const struct task_group_key *)table_key(&all.groups, row))->parent;
		array_push(parent ? &group_at(&all, parent)->children : &top.children,
			   group_at(&all, row));
	}
	put_children(&all, &top);
	map_deinit(&all.by_id);
	table_deinit(&all.groups);
}
