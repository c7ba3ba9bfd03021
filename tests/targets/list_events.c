/* Prints all that libsprof knows of each event on standard input, as a JSON array a line. */
#include <inttypes.h>
#include <sprof.h>
#include <stdio.h>

static void print_text(const char *text)
{
	if (text)
		printf(", \"%s\"", text);
	else
		printf(", null");
}

static void print_frame(const struct sprof_event *event, size_t frame)
{
	printf(", [%zu", frame);
	for (int key = SPROF_LINE; key <= SPROF_INLINED; key++)
		printf(", %" PRId64, sprof_frame_number(event, frame, key));
	for (int key = SPROF_FUNCTION; key <= SPROF_LANGUAGE; key++)
		print_text(sprof_frame_text(event, frame, key));
	printf("]");
}

int main(void)
{
	struct sprof_stream *stream = sprof_open_fd(0, "input");
	for (const struct sprof_event *event; (event = sprof_next(stream, ~0u));) {
		printf("[%d", sprof_kind_of(event));
		for (int key = SPROF_START_UNIX_USEC; key <= SPROF_AT_EXIT; key++)
			printf(", %" PRId64, sprof_number(event, key));
		printf(", %" PRId64, sprof_number(event, SPROF_ESTIMATED));
		printf(", %" PRId64, sprof_number(event, SPROF_AGE_USEC));
		for (int key = SPROF_RUN_ID; key <= SPROF_WAITS_ON; key++)
			print_text(sprof_text(event, key));
		print_text(sprof_label(event, "service"));
		for (size_t frame = 0; frame < sprof_depth(event); frame++)
			print_frame(event, frame);
		printf("]\n");
		fflush(stdout);
	}
	int failed = sprof_error(stream) != NULL;
	sprof_close(stream);
	return failed;
}
