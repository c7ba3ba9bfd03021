/* Seeded properties: random runs are written, read back and compared. */
#include "unit.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"
#include "stream/format.h"
#include "stream/reader.h"
#include "stream/writer.h"
#include "stream_transcript.h"

#include <string.h>
#include <sys/mman.h>

enum { SEEDS = 40, MOST_RUNS = 3, CUTS_A_SEED = 20 };

struct maker {
	struct random *random;
	struct sink *sink;
	struct run run;
	struct window window;
	uint64_t allocations;
	ARRAY(uint64_t) live;
};

static uint32_t below(struct maker *maker, uint32_t limit)
{
	return (uint32_t)random_below(maker->random, limit);
}

/* Mostly a few, and now and then about as many as fit a record. */
static uint32_t list_length(struct maker *maker)
{
	return below(maker, 25) ? below(maker, 4) : MAX_LIST_ITEMS - 1 + below(maker, 3);
}

static const char *any_text(struct maker *maker)
{
	static const char *const texts[] = {
		"",	      "main",	"a b",	  "\"quoted\\\"", "line\nbreak\r",
		"\x1b[31m\t", "\u00e9", "\ufeff", "\U0001f40d",	  "{\"type\":\"meta\"",
		"\\udcff",    "\u2028",
	};
	return texts[below(maker, COUNT_OF(texts))];
}

static string_id any_string(struct maker *maker)
{
	AUTO_FREE char *text = xasprintf("%s%c", any_text(maker), below(maker, 256));
	return below(maker, 8) ? catalog_add_string(&maker->run.catalog, text) : 0;
}

static stack_id any_stack(struct maker *maker)
{
	frame_id frames[5];
	uint32_t depth = 1 + below(maker, COUNT_OF(frames));
	for (uint32_t i = 0; i < depth; i++) {
		struct frame frame = {
			any_string(maker),
			any_string(maker),
			any_string(maker),
			any_string(maker),
			(int32_t)below(maker, INT32_MAX),
			(int32_t)below(maker, 3),
			(int32_t)below(maker, 3) + NO_COLUMN,
			(int32_t)below(maker, 3) + NO_COLUMN,
			(uint16_t)below(maker, LANGUAGE_UNKNOWN + 1),
			.inlined = (uint16_t)below(maker, 2),
		};
		if (below(maker, 4) == 0) {
			frame.unnamed = catalog_add_string(&maker->run.catalog, "stripped");
			frame.pid = frame.language == LANGUAGE_JIT;
			frame.address = UINT64_MAX - below(maker, 3);
			frame.code_address = below(maker, 2);
			frame.code_offset = below(maker, 2);
		}
		bool recursive = i > 0 && below(maker, 3) == 0;
		frames[i] = recursive ? frames[0] : catalog_add_frame(&maker->run.catalog, &frame);
	}
	return catalog_add_stack(&maker->run.catalog,
				 (struct stack){frames, depth, below(maker, 2)});
}

static thread_id any_thread(struct maker *maker)
{
	return run_add_thread(&maker->run, 1 + (int32_t)below(maker, 2),
			      1 + (int32_t)below(maker, 4),
			      below(maker, 4) ? NULL : any_text(maker));
}

static int64_t any_time(struct maker *maker)
{
	return maker->window.start_usec + below(maker, 1000);
}

static struct activity any_activity(struct maker *maker, thread_id thread)
{
	enum state state = below(maker, STATE_COUNT);
	return (struct activity){thread,
				 any_stack(maker),
				 state,
				 state == STATE_WAITING ? any_string(maker) : 0,
				 state == STATE_RUNNING && below(maker, 2),
				 state == STATE_WAITING ? any_string(maker) : 0};
}

static void make_samples(struct maker *maker)
{
	for (uint32_t left = list_length(maker); left > 0; left--) {
		struct activity activity = any_activity(maker, any_thread(maker));
		uint64_t count = 1 + below(maker, 100000);
		array_push(&maker->window.entries, (struct window_entry){activity, count});
		maker->run.ending.samples_total += count;
		if (below(maker, 4))
			array_push(&maker->window.raw,
				   (struct timed_sample){any_time(maker), activity, count});
	}
}

static struct heap_event any_heap_event(struct maker *maker)
{
	struct heap_event event = {.ts_usec = any_time(maker)};
	if (maker->live.count > 0 && below(maker, 2)) {
		event.id = maker->live.items[--maker->live.count];
		event.is_free = true;
		event.at_exit = below(maker, 2);
		return event;
	}
	event.id = ++maker->allocations;
	array_push(&maker->live, event.id);
	event.carried = below(maker, 2);
	event.thread = any_thread(maker);
	event.stack = any_stack(maker);
	event.allocator = any_string(maker);
	event.size = random_below(maker->random, MAX_NUMBER);
	event.bytes = below(maker, UINT32_MAX);
	return event;
}

static void make_events(struct maker *maker)
{
	struct window *window = &maker->window;
	for (uint32_t left = list_length(maker); left > 0; left--)
		array_push(&window->levels,
			   (struct memory_level){any_time(maker), 1, MAX_NUMBER, left, 0});
	for (uint32_t left = below(maker, 3); left > 0; left--)
		array_push(&window->growth,
			   (struct memory_growth){any_time(maker), any_thread(maker),
						  any_stack(maker), left, below(maker, 2)});
	for (uint32_t left = below(maker, 4); left > 0; left--)
		array_push(&window->pages,
			   (struct page_change){any_time(maker), any_thread(maker),
						any_stack(maker), left, below(maker, 2), left > 1,
						left > 1 ? any_time(maker) : 0});
	for (uint32_t left = list_length(maker); left > 0; left--)
		array_push(&window->heap, any_heap_event(maker));
	for (uint32_t left = below(maker, 3); left > 0; left--)
		array_push(&window->locks,
			   (struct lock_wait){any_thread(maker), (int32_t)below(maker, 2),
					      (int32_t)left - 1, random_next(maker->random),
					      any_string(maker), below(maker, 2), below(maker, 2)});
	for (uint32_t left = below(maker, 3); left > 0; left--)
		array_push(&window->gil_holders, any_thread(maker));
}

static struct activity any_process_activity(struct maker *maker)
{
	int32_t pid = run_thread(&maker->run, any_thread(maker))->pid;
	return any_activity(maker, run_add_thread(&maker->run, pid, pid, NULL));
}

static void make_waits(struct maker *maker)
{
	struct window *window = &maker->window;
	for (uint32_t left = list_length(maker); left > 0; left--)
		array_push(&window->holders,
			   (struct holder_entry){
				   {any_process_activity(maker),
				    any_activity(maker, below(maker, 2) ? any_thread(maker) : 0),
				    any_string(maker), below(maker, 2)},
				   left});
	for (uint32_t left = list_length(maker); left > 0; left--)
		array_push(&window->tasks,
			   (struct window_entry){any_process_activity(maker), left});
	for (uint32_t left = below(maker, 3); left > 0; left--)
		array_push(&window->task_list,
			   (struct listed_task){any_process_activity(maker),
						catalog_add_string(&maker->run.catalog, "task"),
						any_string(maker), left, left - 1,
						below(maker, 2) ? any_stack(maker) : 0});
	for (uint32_t left = below(maker, 3); left > 0; left--)
		array_push(&window->loop_blocks,
			   (struct loop_block){any_time(maker), left,
					       any_activity(maker, any_thread(maker))});
}

static void make_window(struct maker *maker)
{
	struct error error;
	window_clear(&maker->window);
	maker->window.start_usec = maker->window.end_usec;
	maker->window.end_usec += 1000 + below(maker, 1000);
	make_samples(maker);
	make_events(maker);
	make_waits(maker);
	maker->run.stats.totals[below(maker, STAT_COUNT)] += below(maker, 1000);
	struct run_process process = {.pid = 2, .parent_pid = (int32_t)below(maker, 2)};
	process.cgroup = below(maker, 2) ? xstrdup("/system.slice/web.service") : NULL;
	word_list_add(&process.command, any_text(maker));
	run_add_process(&maker->run, &process);
	run_process_deinit(&process);
	ck_assert(sink_window(maker->sink, &maker->run, &maker->window, &error));
	struct notice notice = {"code", any_text(maker), below(maker, 2)};
	ck_assert(below(maker, 4) || sink_notice(maker->sink, &maker->run, &notice, &error));
}

static void begin_run(struct maker *maker, enum mode mode)
{
	struct run *run = &maker->run;
	run_init(run);
	snprintf(run->id, sizeof run->id, "%032x", below(maker, UINT32_MAX));
	run->mode = mode;
	run->interval_usec = 1 + below(maker, 10000);
	run->heap_interval_bytes = below(maker, 3);
	run->memory_interval_usec = below(maker, 3);
	run->tracks_pages = below(maker, 2);
	run->start_unix_usec = (int64_t)random_below(maker->random, MAX_NUMBER);
	run->pid = (int32_t)below(maker, 3);
	run->host = below(maker, 2) ? xstrdup(any_text(maker)) : NULL;
	run->sprof_version = below(maker, 2) ? xstrdup(any_text(maker)) : NULL;
	for (uint32_t left = below(maker, 3); left > 0; left--)
		word_list_add(&run->command, any_text(maker));
	if (below(maker, 2))
		run_add_label(run, any_text(maker), any_text(maker));
	struct error error;
	ck_assert(sink_begin(maker->sink, run, &error));
}

static void end_run(struct maker *maker)
{
	struct run_ending *ending = &maker->run.ending;
	ending->reason = "duration";
	ending->duration_usec = maker->window.end_usec;
	ending->exit_code = (int)below(maker, 3) + NO_EXIT_CODE;
	ending->signal = (int)below(maker, 3);
	struct error error;
	ck_assert(sink_end(maker->sink, &maker->run, &error));
	run_deinit(&maker->run);
	window_deinit(&maker->window);
	array_deinit(&maker->live);
}

/* Writes interleaved runs, with gzip for an odd seed. Returns their transcript. */
static char *write_runs(int fd, unsigned seed, size_t count)
{
	char *text;
	size_t size;
	struct error error;
	FILE *file = open_memstream(&text, &size);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct output *output = output_open(path, seed % 2 ? OUTPUT_GZIP : 0, &error);
	struct sink *sink = sink_tee(writer_create(output, false), transcript_create(file));

	struct random random = {seed};
	struct maker makers[MOST_RUNS];
	for (size_t i = 0; i < count; i++) {
		makers[i] = (struct maker){.random = &random, .sink = sink};
		begin_run(&makers[i], seed % MODE_COUNT);
	}
	for (uint64_t left = random_below(&random, 8); left > 0; left--)
		make_window(&makers[random_below(&random, count)]);
	for (size_t i = 0; i < count; i++)
		end_run(&makers[i]);
	ck_assert(sink_finish(sink, &error));
	sink_destroy(sink);
	fclose(file);
	return text;
}

static void count_warning(void *count, const char *message)
{
	(void)message;
	++*(int *)count;
}

/* Returns the transcript, which is empty if the file is refused before its first run. */
static char *read_runs(int fd, int *warnings)
{
	char *text;
	size_t size;
	struct error error;
	FILE *file = open_memstream(&text, &size);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct sink *sink = transcript_create(file);
	*warnings = 0;
	bool read =
		read_streams(&path, 1, sink, (struct warnings){count_warning, warnings}, &error);
	sink_destroy(sink);
	fclose(file);
	ck_assert_msg(read || size == 0, "%s", error.message);
	return text;
}

START_TEST(what_is_written_reads_back_the_same)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		int warnings;
		AUTO_CLOSE int fd = memfd_create("stream", 0);
		AUTO_FREE char *written = write_runs(fd, seed, 1 + seed % MOST_RUNS);
		AUTO_FREE char *read = read_runs(fd, &warnings);
		ck_assert_msg(strcmp(written, read) == 0 && warnings == 0, "seed %u", seed);
	}
}
END_TEST

START_TEST(a_file_cut_anywhere_gives_whole_windows_and_a_warning)
{
	for (unsigned seed = 0; seed < SEEDS / 4; seed++) {
		AUTO_CLOSE int fd = memfd_create("stream", 0);
		AUTO_FREE char *written = write_runs(fd, seed, 1);
		off_t size = lseek(fd, 0, SEEK_END);
		for (off_t cut = size - 2; cut > 0; cut -= 1 + size / CUTS_A_SEED) {
			int warnings;
			ck_assert_int_eq(ftruncate(fd, cut), 0);
			AUTO_FREE char *read = read_runs(fd, &warnings);
			const char *ending = strstr(read, TRANSCRIPT_MARK "cut ");
			size_t whole = ending ? (size_t)(ending - read) : strlen(read);
			ck_assert_msg(strncmp(written, read, whole) == 0 && (warnings || !*read),
				      "seed %u, cut at %ld", seed, (long)cut);
		}
	}
}
END_TEST

UNIT_SUITE(round_trip, what_is_written_reads_back_the_same,
	   a_file_cut_anywhere_gives_whole_windows_and_a_warning)
