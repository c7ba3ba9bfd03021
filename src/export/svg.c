/* A flame graph as one picture, with callers above. It has no script; each frame has a tooltip. */
#include "analysis/call_tree.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "code/ownership.h"
#include "export/names.h"
#include "export/remarks.h"
#include "export/text/fit.h"
#include "export/text/number_format.h"
#include "export/writers.h"

#include <string.h>

enum {
	WIDTH = 1200,
	MARGIN = 10,
	GRAPH_WIDTH = WIDTH - 2 * MARGIN,
	GRAPH_TOP = 62,
	ROW_HEIGHT = 17,
	FOOTER_HEIGHT = 30,
	MOST_ROWS = 1000,
	NARROWEST_PER_PIXEL = 10, /* a frame under a tenth of a pixel is not drawn */
	NARROWEST_LABEL = 5,	  /* this and the next in characters */
	LONGEST_TOOLTIP = 1000,
};

#define CHARACTER_WIDTH 6.7 /* of an 11 px monospace font, or a little more */

struct color {
	const char *meaning;
	int red, green, blue;
};

enum { OWN, INTERPRETED, NATIVE, KERNEL, OTHER, COLOR_COUNT };

static const struct color colors[COLOR_COUNT] = {
	[OWN] = {"your code", 84, 210, 200},
	[INTERPRETED] = {"interpreted library", 150, 196, 250},
	[NATIVE] = {"native library", 245, 190, 110},
	[KERNEL] = {"kernel", 250, 160, 130},
	[OTHER] = {"no code", 205, 208, 214},
};

struct picture {
	FILE *file;
	struct function_table functions;
	struct call_tree tree;
	bool used[COLOR_COUNT];
};

static void put_text(FILE *file, const char *text)
{
	AUTO_FREE char *printable = utf8_printable(text);
	for (const char *next = printable; *next;) {
		const char *start = next;
		uint32_t character = utf8_next(&next);
		if (character == 0xfffe || character == 0xffff) /* XML has no way to write them */
			fputc('?', file);
		else if (character == '<' || character == '>' || character == '&')
			fputs(character == '<'	 ? "&lt;"
			      : character == '>' ? "&gt;"
						 : "&amp;",
			      file);
		else
			fwrite(start, 1, (size_t)(next - start), file);
	}
}

static void put_label(FILE *file, double x, int y, const char *text, double width)
{
	AUTO_FREE char *printable = utf8_printable(text);
	AUTO_FREE char *fitted = fit_function(printable, (int)(width / CHARACTER_WIDTH));
	fprintf(file, "<text x=\"%.1f\" y=\"%d\">", x, y);
	put_text(file, fitted);
	fputs("</text>", file);
}

static int color_of(const struct picture *picture, const struct call_node *node)
{
	const struct catalog *catalog = &picture->functions.profile->catalog;
	if (!node->frame || catalog_frame(catalog, node->frame)->language == LANGUAGE_MARKER)
		return OTHER;
	const struct place *place = function_table_place(&picture->functions, node->place);
	if (frame_is_own(catalog, catalog_frame(catalog, node->frame)))
		return OWN;
	return place->kernel ? KERNEL : place->interpreted ? INTERPRETED : NATIVE;
}

/* `strength` runs from 0, which is white, to 1. */
static void put_box(FILE *file, double x, int y, double width, int height, int kind,
		    double strength)
{
	const struct color *color = &colors[kind];
	fprintf(file,
		"<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"#%02x%02x%02x\"/>",
		x, y, width, height, 255 - (int)((255 - color->red) * strength),
		255 - (int)((255 - color->green) * strength),
		255 - (int)((255 - color->blue) * strength));
}

static char *name_of(const struct picture *picture, const struct call_node *node)
{
	if (!node->place)
		return node->thread ? thread_label(picture->functions.profile, node->thread)
				    : xstrdup("all");
	const struct place *place = function_table_place(&picture->functions, node->place);
	AUTO_FREE char *name =
		place->line ? xasprintf("%s:%d", place->function, place->line) : NULL;
	return utf8_printable(name ?: place->function);
}

static void put_tooltip(const struct picture *picture, const struct call_node *node,
			const char *name)
{
	const struct profile *profile = picture->functions.profile;
	AUTO_FREE char *fitted = fit_function(name, LONGEST_TOOLTIP);
	fputs("<title>", picture->file);
	put_text(picture->file, fitted);
	fprintf(picture->file, " (%s, ", as_amount(profile, node->total).text);
	put_text(picture->file, as_share(node->total, profile_total(profile)).text);
	fputc(')', picture->file);
	if (node->frame) {
		struct place place = place_of_frame(&profile->catalog, node->frame, true);
		AUTO_FREE char *location = place_location(&place);
		AUTO_FREE char *brief = fit_end(location, LONGEST_TOOLTIP);
		fputs(*brief ? " " : "", picture->file);
		put_text(picture->file, brief);
	}
	fputs("</title>", picture->file);
}

/* MOST_ROWS bounds the recursion. Time off a CPU fades a frame, and its name shades it. */
static void put_node(struct picture *picture, const struct call_node *node, double x)
{
	const struct call_node *nodes = picture->tree.nodes.items;
	double scale = GRAPH_WIDTH / (double)nodes[0].total, width = (double)node->total * scale;
	int y = GRAPH_TOP + (int)node->depth * ROW_HEIGHT, kind = color_of(picture, node);
	AUTO_FREE char *name = name_of(picture, node);
	double strength = (1 - 0.6 * (double)node->off_cpu / (double)node->total) *
			  (1 - (double)(hash_bytes(name, strlen(name)) % 16) / 100);
	picture->used[kind] = true;
	fputs("<g>", picture->file);
	put_tooltip(picture, node, name);
	put_box(picture->file, x, y, width - MIN(width / 4, 0.7), ROW_HEIGHT - 1, kind, strength);
	if (width - 4 >= NARROWEST_LABEL * CHARACTER_WIDTH)
		put_label(picture->file, x + 3, y + ROW_HEIGHT - 5, name, width - 4);
	fputs("</g>\n", picture->file);
	free(TAKE(name));
	for (uint32_t id = node->first_child; id && node->depth < MOST_ROWS;
	     id = nodes[id].next_sibling) {
		put_node(picture, &nodes[id], x);
		x += (double)nodes[id].total * scale;
	}
}

static char *describe_total(const struct profile *profile)
{
	uint64_t total = profile_total(profile);
	struct number_text amount = as_amount(profile, total);
	if (profile_counts_bytes(profile))
		return xasprintf("%s of %s memory", amount.text,
				 metric_words[profile->view.metric]);
	if (!profile_counts_tasks(profile))
		return xasprintf("%s of %s time", amount.text, mode_words[profile->mode]);
	AUTO_FREE char *average = average_remark(profile, total);
	return xasprintf("%s of task time, %s", amount.text, average);
}

static void put_heading(FILE *file, const struct profile *profile)
{
	AUTO_FREE char *title = profile_title(profile);
	AUTO(word_list_deinit) word_list facts = view_remarks(profile);
	AUTO_FREE char *filters = joined_with(&facts, "; ");
	AUTO_FREE char *total = describe_total(profile);
	AUTO_FREE char *what = profile_total(profile)
				       ? xasprintf("%s%s", total, facts.count ? ". " : "")
				       : xasprintf("No %s. ", what_is_counted(profile));
	AUTO_FREE char *line = xasprintf("%s%s", what, filters);
	fputs("<g font-weight=\"bold\">", file);
	put_label(file, MARGIN, 18, title, GRAPH_WIDTH);
	fputs("</g>", file);
	put_label(file, MARGIN, 35, line, GRAPH_WIDTH);
}

static void put_legend(const struct picture *picture)
{
	double x = MARGIN;
	for (int kind = 0; kind < OTHER; kind++) {
		if (!picture->used[kind])
			continue;
		put_box(picture->file, x, 43, 10, 10, kind, 1);
		put_label(picture->file, x + 14, 52, colors[kind].meaning, GRAPH_WIDTH);
		x += 30 + CHARACTER_WIDTH * (double)strlen(colors[kind].meaning);
	}
	if (picture->tree.nodes.items[0].off_cpu)
		put_label(picture->file, x, 52, "faded: waiting or queued", GRAPH_WIDTH);
}

/* Their room stays empty, and would pass for self time. */
static void put_omissions(const struct picture *picture, int y)
{
	uint64_t narrow = 0;
	array_for_each (node, &picture->tree.nodes)
		narrow += node->folded;
	AUTO_FREE char *note = xasprintf(
		"Not drawn: %s frame%s too narrow to see%s", as_count(narrow).text, plural(narrow),
		picture->tree.depth > MOST_ROWS ? ", and all that are over 1,000 deep" : "");
	if (narrow || picture->tree.depth > MOST_ROWS)
		put_label(picture->file, MARGIN, y, note, GRAPH_WIDTH);
}

bool write_svg(FILE *file, const struct document *document, struct error *error)
{
	(void)error;
	const struct profile *profile = document->profile;
	struct picture picture = {.file = file};
	function_table_init(&picture.functions, profile, 0);
	picture.tree = call_tree_of(&picture.functions, &EVERYTHING, profile->view.split_threads);
	call_tree_fold(&picture.tree, profile_total(profile) / GRAPH_WIDTH / NARROWEST_PER_PIXEL,
		       SIZE_MAX);

	int height = GRAPH_TOP + (int)(MIN(picture.tree.depth, MOST_ROWS) + 1) * ROW_HEIGHT +
		     FOOTER_HEIGHT;
	fprintf(file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 "
		"0 %d %d\" "
		"font-family=\"monospace\" font-size=\"11\" fill=\"#12151a\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
		WIDTH, height, WIDTH, height);
	put_heading(file, profile);
	if (profile_total(profile))
		put_node(&picture, &picture.tree.nodes.items[0], MARGIN);
	put_legend(&picture);
	put_omissions(&picture, height - MARGIN);
	fputs("\n</svg>\n", file);
	call_tree_deinit(&picture.tree);
	function_table_deinit(&picture.functions);
	return true;
}
