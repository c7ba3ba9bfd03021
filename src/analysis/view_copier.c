#include "analysis/view_copier.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "code/ownership.h"
#include "code/package.h"

#define MODULE_CODE "<module>"

void view_copier_deinit(struct view_copier *copier)
{
	map_deinit(&copier->processes);
	source_paths_deinit(&copier->paths);
	array_deinit(&copier->frames);
	array_deinit(&copier->stacks);
	array_deinit(&copier->matches);
	array_deinit(&copier->scratch);
}

void view_copier_find_processes(struct view_copier *copier)
{
	map_deinit(&copier->processes);
	if (copier->view->processes.count || copier->view->group == GROUP_PROGRAM)
		copier->processes = latest_processes(copier->run);
}

bool view_copier_has_process(const struct view_copier *copier, thread_id id)
{
	return view_has_process(copier->view, copier->run, &copier->processes,
				run_thread(copier->run, id)->pid);
}

bool view_copier_has_thread(const struct view_copier *copier, thread_id id)
{
	return view_has_thread(copier->view, run_thread(copier->run, id)) &&
	       view_copier_has_process(copier, id);
}

/* An address in a process is of no further use once the name is settled. */
static void name_generated_code(const struct run *run, struct frame *frame)
{
	struct jit_address code = {frame->pid, frame->address};
	const string_id *name = table_find(&run->late_names, &code, sizeof code);
	if (name) {
		frame->function = *name;
		frame->unnamed = 0;
	}
	if (frame->pid) {
		frame->pid = 0;
		frame->address = 0;
	}
}

/* Still in the run's ids. */
static struct frame completed_frame(struct view_copier *copier, frame_id id)
{
	const struct catalog *catalog = &copier->run->catalog;
	struct frame frame = *catalog_frame(catalog, id);
	if (copier->detail != COPY_STREAMED) {
		copier->paths.catalog = catalog;
		frame.path = source_path_of(&copier->paths, &frame);
		name_generated_code(copier->run, &frame);
	}
	frame.owner = frame_is_own(catalog, &frame) ? OWNER_USER : OWNER_LIBRARY;
	return frame;
}

/* A new string, or NULL if the name stays as it is. */
static char *shown_name(const struct view *view, const struct place *place)
{
	bool is_module = view->tidies_imports && strcmp(place->function, MODULE_CODE) == 0;
	AUTO_FREE char *module = is_module ? dotted_module(place->path) : NULL;
	return module ? xasprintf(MODULE_CODE " %s", module) : NULL;
}

static bool matches(const struct view *view, enum pattern_use use, const struct place *place)
{
	const pattern_list *patterns = &view->patterns[use];
	if (!patterns->count)
		return false;
	AUTO_FREE char *shown = shown_name(view, place);
	return pattern_list_matches(patterns, place->function) ||
	       pattern_list_matches(patterns, place->path) ||
	       pattern_list_matches(patterns, place->module) ||
	       (shown && pattern_list_matches(patterns, shown));
}

static bool is_import_machinery(const struct view *view, const struct place *place)
{
	return view->tidies_imports && place->interpreted &&
	       (starts_with(place->path, "<frozen importlib._bootstrap") ||
		strcmp(place->path, "<frozen zipimport>") == 0 ||
		ends_with(place->path, "/importlib/__init__.py")) &&
	       !(view->wanted_function && strcmp(place->function, view->wanted_function) == 0);
}

static struct frame_copy *judged_frame(struct view_copier *copier, frame_id id)
{
	if (id >= copier->frames.count)
		array_extend(&copier->frames, (size_t)id + 1);
	struct frame_copy *known = &copier->frames.items[id];
	if (known->judged)
		return known;
	const struct view *view = copier->view;
	struct frame frame = completed_frame(copier, id);
	struct place place = place_of(&copier->run->catalog, &frame, false);
	known->judged = true;
	known->focused = matches(view, PATTERN_FOCUS, &place);
	known->ignored = matches(view, PATTERN_IGNORE, &place);
	known->ends_task = task_kind_of(&copier->run->catalog, id);
	known->hidden = matches(view, PATTERN_HIDE, &place) ||
			(view->mine && frame.owner != OWNER_USER && !known->ends_task) ||
			(view->patterns[PATTERN_SHOW].count ? !matches(view, PATTERN_SHOW, &place)
							    : is_import_machinery(view, &place));
	return known;
}

static uint8_t match_of(struct view_copier *copier, struct stack stack)
{
	uint8_t match =
		MATCH_JUDGED | (copier->view->patterns[PATTERN_FOCUS].count ? 0 : MATCH_FOCUSED);
	for (uint32_t i = 0; i < stack.depth && !(match & MATCH_IGNORED); i++) {
		const struct frame_copy *frame = judged_frame(copier, stack.frames[i]);
		match |=
			(frame->focused ? MATCH_FOCUSED : 0) | (frame->ignored ? MATCH_IGNORED : 0);
	}
	return match;
}

unsigned view_copier_match(struct view_copier *copier, stack_id id)
{
	if (!view_selects_stacks(copier->view))
		return MATCH_JUDGED | MATCH_FOCUSED;
	if (id >= copier->matches.count)
		array_extend(&copier->matches, (size_t)id + 1);
	uint8_t *known = &copier->matches.items[id];
	if (!*known)
		*known = match_of(copier, catalog_stack(&copier->run->catalog, id));
	return *known;
}

bool view_copier_has_stack(struct view_copier *copier, stack_id id)
{
	return match_is_kept(view_copier_match(copier, id));
}

string_id view_copy_string(struct view_copier *copier, string_id id)
{
	const char *text = catalog_string(&copier->run->catalog, id);
	return *text ? catalog_add_string(copier->to, text) : 0;
}

static struct frame plain_frame(struct catalog *catalog, const char *name, language_id language)
{
	return (struct frame){.function = catalog_add_string(catalog, name),
			      .column = NO_COLUMN,
			      .end_column = NO_COLUMN,
			      .language = language};
}

static struct frame group_frame(struct view_copier *copier, const struct frame *member)
{
	struct place place = place_of(&copier->run->catalog, member, true);
	AUTO(group_name_deinit) struct group_name group = group_of(&place, copier->view->group);
	struct frame frame = plain_frame(copier->to, group.name, member->language);
	frame.path = *group.path ? catalog_add_string(copier->to, group.path) : 0;
	frame.owner = member->owner;
	return frame;
}

static struct frame function_frame(struct view_copier *copier, struct frame frame)
{
	struct place place = place_of(&copier->run->catalog, &frame, false);
	AUTO_FREE char *shown = shown_name(copier->view, &place);
	if (copier->detail == COPY_BRIEF)
		frame = (struct frame){frame.function,
				       frame.path,
				       frame.module,
				       .line = frame.line,
				       .language = frame.language,
				       .owner = frame.owner};
	frame.unnamed = view_copy_string(copier, frame.unnamed);
	frame.function = shown ? catalog_add_string(copier->to, shown)
			       : view_copy_string(copier, frame.function);
	frame.path = view_copy_string(copier, frame.path);
	frame.module = view_copy_string(copier, frame.module);
	frame.build_id = view_copy_string(copier, frame.build_id);
	frame.arguments = view_copy_string(copier, frame.arguments);
	frame.locals = view_copy_string(copier, frame.locals);
	return frame;
}

frame_id view_copy_frame(struct view_copier *copier, frame_id id)
{
	struct frame_copy *known = judged_frame(copier, id);
	if (known->copy)
		return known->copy;
	struct frame frame = completed_frame(copier, id);
	bool grouped = copier->view->group != GROUP_FUNCTION && frame.language != LANGUAGE_MARKER;
	frame = grouped ? group_frame(copier, &frame) : function_frame(copier, frame);
	frame.language = catalog_add_language(
		copier->to, catalog_language(&copier->run->catalog, frame.language)->name);
	return known->copy = catalog_add_frame(copier->to, &frame);
}

/* The frame that follows it is no longer the one that it was inlined into. */
static void end_inlining(struct view_copier *copier, frame_id *id)
{
	struct frame frame = *catalog_frame(copier->to, *id);
	frame.inlined = false;
	*id = catalog_add_frame(copier->to, &frame);
}

static bool is_same_group(const struct view_copier *copier, frame_id one, frame_id other)
{
	const struct frame *a = catalog_frame(copier->to, one),
			   *b = catalog_frame(copier->to, other);
	return copier->view->group != GROUP_FUNCTION && a->function == b->function &&
	       a->path == b->path;
}

static void list_shown_frames(struct view_copier *copier, struct stack stack)
{
	frame_id *last = NULL;
	for (uint32_t i = 0; i < stack.depth; i++) {
		if (judged_frame(copier, stack.frames[i])->hidden) {
			if (last &&
			    !catalog_frame(&copier->run->catalog, stack.frames[i])->inlined &&
			    catalog_frame(copier->to, *last)->inlined)
				end_inlining(copier, last);
			continue;
		}
		frame_id copy = view_copy_frame(copier, stack.frames[i]);
		if (!last || !is_same_group(copier, *last, copy))
			*(last = array_append(&copier->scratch)) = copy;
	}
}

static bool shows_any_frame(struct view_copier *copier, struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct frame_copy *frame = judged_frame(copier, stack.frames[i]);
		if (!frame->hidden && !(frame->ends_task && copier->view->mine))
			return true;
	}
	return false;
}

/* A stack that was never seen must not pass for one of library code. */
static frame_id stand_in_for(struct view_copier *copier, struct stack stack)
{
	const struct view *view = copier->view;
	if (stack.depth > 1 && judged_frame(copier, stack.frames[1])->ends_task)
		stack.depth = 1;
	if (stack_is_marker(&copier->run->catalog, stack) || !view_hides_frames(view))
		return view_copy_frame(copier, stack.frames[0]);
	bool by_pattern = view->patterns[PATTERN_SHOW].count || view->patterns[PATTERN_HIDE].count;
	struct frame marker = plain_frame(copier->to, by_pattern ? HIDDEN_NAME : LIBRARY_CODE_NAME,
					  LANGUAGE_MARKER);
	return catalog_add_frame(copier->to, &marker);
}

static stack_id program_stack(struct view_copier *copier, thread_id thread)
{
	AUTO_FREE char *name =
		command_name(copier->run, &copier->processes, run_thread(copier->run, thread)->pid);
	struct frame frame = plain_frame(copier->to, name, LANGUAGE_NATIVE);
	frame.owner = OWNER_LIBRARY;
	frame_id id = catalog_add_frame(copier->to, &frame);
	return catalog_add_stack(copier->to, (struct stack){&id, 1, false});
}

stack_id view_copy_stack(struct view_copier *copier, thread_id thread, stack_id id)
{
	if (copier->view->group == GROUP_PROGRAM && thread)
		return program_stack(copier, thread);
	if (id >= copier->stacks.count)
		array_extend(&copier->stacks, (size_t)id + 1);
	stack_id *known = &copier->stacks.items[id];
	if (*known)
		return *known;
	struct stack stack = catalog_stack(&copier->run->catalog, id);
	copier->scratch.count = 0;
	if (shows_any_frame(copier, stack))
		list_shown_frames(copier, stack);
	else
		array_push(&copier->scratch, stand_in_for(copier, stack));
	stack.frames = copier->scratch.items;
	stack.depth = (uint32_t)copier->scratch.count;
	return *known = catalog_add_stack(copier->to, stack);
}
