#include "unit.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "stream/output.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <zlib.h>

enum { NOBODY = 65534, MUCH_MORE_THAN_A_PIPE = 1 << 20 };

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

/* Each test runs in a process of its own, so it may move, and give up being root. */
static char *enter_scratch(void)
{
	if (geteuid() == 0)
		ck_assert_int_eq(seteuid(NOBODY), 0);
	char *folder = xstrdup(P_tmpdir "/sprof-test-XXXXXX");
	ck_assert_ptr_nonnull(mkdtemp(folder));
	ck_assert_int_eq(chdir(folder), 0);
	return folder;
}

static void leave_scratch(char **folder)
{
	chmod(*folder, S_IRWXU);
	nftw(*folder, remove_entry, FOPEN_MAX, FTW_DEPTH | FTW_PHYS);
	free(*folder);
	ck_assert_int_eq(seteuid(getuid()), 0);
}

#define IN_SCRATCH AUTO(leave_scratch) __attribute__((unused)) char *scratch = enter_scratch()

static size_t files_here(void)
{
	AUTO(globfree) glob_t found = {0};
	glob("*", GLOB_PERIOD, NULL, &found);
	return found.gl_pathc - 2;
}

/* Reads gzip too, even if it is unfinished. */
static void expect_file(const char *path, const char *expected, bool compressed)
{
	char text[256] = "";
	gzFile file = gzopen(path, "r");
	ck_assert_msg(file, "%s is missing", path);
	gzread(file, text, sizeof text - 1);
	ck_assert_int_eq(gzdirect(file), !compressed);
	gzclose(file);
	ck_assert_str_eq(text, expected);
}

static struct output *start(const char *path, unsigned flags, const char *text)
{
	struct error error;
	struct output *output = output_open(path, flags, &error);
	ck_assert_msg(output, "%s", error.message);
	fputs(text, output_file(output));
	return output;
}

static void commit(struct output *output)
{
	struct error error;
	ck_assert_msg(output_commit(output, &error), "%s", error.message);
	output_destroy(output);
}

static void expect_refusal(const char *path, int number)
{
	struct error error;
	ck_assert_ptr_null(output_open(path, 0, &error));
	ck_assert_int_eq(error.number, number);
	ck_assert_ptr_nonnull(strstr(error.message, path));
}

START_TEST(a_file_is_replaced_only_at_commit_and_keeps_its_mode)
{
	IN_SCRATCH;
	commit(start("p", 0, "old"));
	chmod("p", 0604);
	struct error error;
	struct output *output = start("p", 0, "discarded");
	ck_assert(output_flush(output, &error));
	output_destroy(output);
	expect_file("p", "old", false);

	commit(start("p", 0, "new"));
	expect_file("p", "new", false);
	struct stat status;
	stat("p", &status);
	ck_assert_uint_eq(status.st_mode & ACCESSPERMS, 0604);
	ck_assert_uint_eq(files_here(), 1);
}
END_TEST

START_TEST(links_stay_links)
{
	IN_SCRATCH;
	ck_assert_int_eq(mkdir("folder", S_IRWXU) | symlink("../real", "folder/soft"), 0);
	commit(start("folder/soft", 0, "through a dangling link"));
	expect_file("real", "through a dangling link", false);
	ck_assert_int_eq(link("real", "hard"), 0);
	commit(start("folder/soft", 0, "again"));
	expect_file("hard", "again", false);
}
END_TEST

START_TEST(an_unwritable_path_is_refused_at_once)
{
	IN_SCRATCH;
	commit(start("read-only", 0, "kept"));
	ck_assert_int_eq(chmod("read-only", S_IRUSR) | symlink("loop", "loop"), 0);
	expect_refusal("read-only", EACCES);
	expect_refusal("missing/p", ENOENT);
	expect_refusal("missing/", EISDIR);
	expect_refusal(".", EISDIR);
	expect_refusal("loop", ELOOP);
	chmod(".", S_IRUSR | S_IXUSR);
	expect_refusal("new", EACCES);
	expect_file("read-only", "kept", false);
}
END_TEST

START_TEST(a_writable_file_in_an_unwritable_folder_is_written_over)
{
	IN_SCRATCH;
	commit(start("p", 0, "a longer old text"));
	chmod(".", S_IRUSR | S_IXUSR);
	struct error error;
	struct output *output = start("p", 0, "new");
	ck_assert(output_flush(output, &error));
	expect_file("p", "a longer old text", false);
	ck_assert(output_publish(output, &error));
	fputs(" and more", output_file(output));
	commit(output);
	expect_file("p", "new and more", false);
}
END_TEST

START_TEST(a_kill_leaves_what_was_published_and_nothing_else)
{
	IN_SCRATCH;
	pid_t child = fork();
	if (child == 0) {
		struct error error;
		struct output *live = start("live.gz", 0, "one\n");
		output_publish(live, &error);
		fputs("two\n", output_file(live));
		output_flush(live, &error);
		output_flush(start("unfinished", 0, "text"), &error);
		raise(SIGKILL);
	}
	waitpid(child, NULL, 0);
	expect_file("live.gz", "one\ntwo\n", true);
	ck_assert_int_ne(access("unfinished", F_OK), 0);
	AUTO_CLOSE int nameless = open(".", O_TMPFILE | O_RDWR, S_IRUSR);
	ck_assert_uint_eq(files_here(), nameless >= 0 ? 1 : 2);
}
END_TEST

START_TEST(gzip_is_applied_once)
{
	IN_SCRATCH;
	commit(start("asked.pb", OUTPUT_GZIP, "text"));
	commit(start("both.pb.gz", OUTPUT_GZIP, "text"));
	expect_file("asked.pb", "text", true);
	expect_file("both.pb.gz", "text", true);
}
END_TEST

START_TEST(a_new_name_is_chosen_at_commit)
{
	IN_SCRATCH;
	struct output *late = start("p.jsonl.gz", OUTPUT_NEW_NAME, "third");
	commit(start("p.jsonl.gz", OUTPUT_NEW_NAME, "first"));
	commit(start("p.jsonl.gz", OUTPUT_NEW_NAME, "second"));
	struct error error;
	ck_assert(output_commit(late, &error));
	ck_assert_str_eq(output_name(late), "p-2.jsonl.gz");
	output_destroy(late);
	expect_file("p.jsonl.gz", "first", true);
	expect_file("p-1.jsonl.gz", "second", true);
	expect_file("p-2.jsonl.gz", "third", true);
}
END_TEST

START_TEST(a_descriptor_and_a_fifo_are_written_directly)
{
	IN_SCRATCH;
	commit(start("log", 0, "before "));
	AUTO_CLOSE int log = open("log", O_WRONLY | O_APPEND);
	AUTO_FREE char *path = xasprintf("/dev/fd/%d", log);
	commit(start(path, 0, "after"));
	expect_file("log", "before after", false);

	mkfifo("fifo", S_IRWXU);
	AUTO_CLOSE int fifo = open("fifo", O_RDONLY | O_NONBLOCK);
	commit(start("fifo", 0, "piped"));
	char text[16] = "";
	ck_assert_int_gt(read(fifo, text, sizeof text - 1), 0);
	ck_assert_str_eq(text, "piped");
}
END_TEST

static void expect_failure(struct output *output, int number)
{
	struct error error;
	ck_assert(!output_commit(output, &error));
	ck_assert_int_eq(error.number, number);
	output_destroy(output);
}

START_TEST(a_failed_write_keeps_its_errno)
{
	expect_failure(start("/dev/full", 0, "text"), ENOSPC);
	int ends[2];
	ck_assert_int_eq(pipe(ends), 0);
	close(ends[0]);
	dup2(ends[1], STDOUT_FILENO);
	signal(SIGPIPE, SIG_IGN);
	expect_failure(start("-", 0, "text"), EPIPE);
}
END_TEST

START_TEST(a_failed_write_leaves_the_old_file)
{
	IN_SCRATCH;
	commit(start("p", 0, "old"));
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){MUCH_MORE_THAN_A_PIPE, RLIM_INFINITY});
	struct output *output = start("p", 0, "new");
	fprintf(output_file(output), "%*s", MUCH_MORE_THAN_A_PIPE, "");
	expect_failure(output, EFBIG);
	expect_file("p", "old", false);
	ck_assert_uint_eq(files_here(), 1);
}
END_TEST

START_TEST(a_nonblocking_pipe_loses_nothing)
{
	int ends[2];
	ck_assert_int_eq(pipe(ends), 0);
	pid_t child = fork();
	if (child == 0) {
		fcntl(ends[1], F_SETFL, O_NONBLOCK);
		dup2(ends[1], STDOUT_FILENO);
		struct output *output = start(NULL, 0, "");
		fprintf(output_file(output), "%*s", MUCH_MORE_THAN_A_PIPE, "");
		commit(output);
		_exit(0);
	}
	close(ends[1]);
	char chunk[512];
	ssize_t total = 0;
	for (ssize_t size; (size = read(ends[0], chunk, sizeof chunk)) > 0;)
		total += size;
	waitpid(child, NULL, 0);
	ck_assert_int_eq(total, MUCH_MORE_THAN_A_PIPE);
}
END_TEST

UNIT_SUITE(output, a_file_is_replaced_only_at_commit_and_keeps_its_mode, links_stay_links,
	   an_unwritable_path_is_refused_at_once,
	   a_writable_file_in_an_unwritable_folder_is_written_over,
	   a_kill_leaves_what_was_published_and_nothing_else, gzip_is_applied_once,
	   a_new_name_is_chosen_at_commit, a_descriptor_and_a_fifo_are_written_directly,
	   a_failed_write_keeps_its_errno, a_failed_write_leaves_the_old_file,
	   a_nonblocking_pipe_loses_nothing)
