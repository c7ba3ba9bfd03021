#include "unit.h"

#include "heap/attach/seccomp_filter.h"
#include "heap/collector.h"
#include "heap/preload.h"
#include "record/account/live_allocations.h"

#include <math.h>

enum { INTERVAL = 512 * 1024, SENDER = 4321, PAGE = 4096 };

static struct channel_reader *open_channel(struct collector *collector)
{
	struct error error;
	*collector = (struct collector){INTERVAL, .follows_children = true};
	struct channel_reader *reader = collector_add_segment(collector, &error);
	ck_assert_ptr_nonnull(reader);
	return reader;
}

static void post(struct channel *channel, struct message message)
{
	uint64_t ticket = channel->head++;
	message.key = channel->key;
	channel->slots[ticket % CHANNEL_SLOTS].message = message;
	channel->slots[ticket % CHANNEL_SLOTS].stamp = ticket + 1;
}

static size_t drain(struct channel_reader *reader, bool hurry)
{
	size_t count = 0;
	struct received_message received;
	for (; reader_next(reader, reader_end(reader), hurry, &received); count++)
		reader_release(reader, &received);
	return count;
}

static const struct message good = {.kind = MESSAGE_BLOCK,
				    .process = SENDER,
				    .tid = SENDER,
				    .sampled = true,
				    .copy = NO_THREAD_COPY,
				    .new = {0x1000, 64}};

START_TEST(bad_messages_are_counted_and_skipped)
{
	struct collector collector;
	struct channel_reader *reader = open_channel(&collector);
	struct message bad[] = {good, good, good, good, good, good, good, good};
	bad[0].kind = MESSAGE_KIND_COUNT;
	bad[1].allocator = ALLOCATOR_COUNT;
	bad[2].copy = NO_THREAD_COPY + 1;
	bad[3].new.size = 0;
	bad[4].new.address = UINT64_MAX;
	bad[5].process = UINT32_MAX;
	bad[6].sampled = false;
	bad[7].copy = 0;
	reader->channel->copies[0].registers.known = UINT64_MAX;
	reader->channel->copies[0].stack_size = THREAD_COPY_STACK_BYTES + 1;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		post(reader->channel, bad[i]);
	post(reader->channel, good);

	ck_assert_uint_eq(drain(reader, false), 1);
	ck_assert_uint_eq(reader_take_drops(reader), COUNT_OF(bad));
	ck_assert_uint_eq(reader_take_drops(reader), 0);

	reader->channel->head = UINT64_MAX;
	ck_assert_uint_eq(drain(reader, true), 0);
	collector_deinit(&collector);
}
END_TEST

START_TEST(a_killed_sender_does_not_block_the_queue)
{
	struct collector collector;
	struct channel_reader *reader = open_channel(&collector);
	reader->channel->head++;
	reader->channel->copy_owners[3] = SENDER + 1;
	post(reader->channel, good);
	ck_assert_uint_eq(drain(reader, false), 0);
	ck_assert_uint_eq(reader_end_of_process(reader, SENDER), reader->tail + 2);

	reader->blocked_since_nsec -= NSEC_PER_SEC;
	ck_assert_uint_eq(drain(reader, false), 1);
	ck_assert_uint_eq(reader_take_drops(reader), 1);
	reader_forget_process(reader, SENDER + 1);
	ck_assert_uint_eq(reader->channel->copy_owners[3], 0);
	collector_deinit(&collector);
}
END_TEST

START_TEST(a_message_for_an_earlier_channel_is_dropped)
{
	struct collector collector;
	struct channel_reader *reader = open_channel(&collector);
	post(reader->channel, good);
	reader->channel->slots[reader->tail % CHANNEL_SLOTS].message.key++;
	ck_assert_uint_eq(drain(reader, false), 0);
	ck_assert_uint_eq(reader_take_drops(reader), 1);
	collector_deinit(&collector);
}
END_TEST

/* It gives errno for call 9 if its third argument has bits 1 and 2, and kills for those over 99. */
START_TEST(a_seccomp_filter_is_run_as_the_kernel_would)
{
	static const struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_STMT(BPF_ST, 3),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 100, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 6),
		BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 8),
		BPF_STMT(BPF_LDX | BPF_MEM, 3),
		BPF_STMT(BPF_ALU | BPF_OR | BPF_X, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 6 << 8 | 9, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
		BPF_STMT(BPF_LD | BPF_IMM, SECCOMP_RET_LOG),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_JMP | BPF_JA, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_MISC | BPF_TXA, 0),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	for (int number = 0; number < 110; number++)
		for (unsigned bits = 0; bits < 8; bits++)
			ck_assert(seccomp_filter_allows(
					  code, COUNT_OF(code),
					  &(struct seccomp_data){.nr = number, .args[2] = bits}) ==
				  (number < 100 && (number != 9 || bits < 6)));
}
END_TEST

START_TEST(weights_are_unbiased)
{
	for (uint64_t size = 1; size < 100 * INTERVAL; size *= 3) {
		double chance = 1 - exp(-(double)size / INTERVAL);
		double expected = chance * (double)heap_sample_weight(size, INTERVAL);
		ck_assert_double_eq_tol(expected / (double)size, 1, 1e-5);
	}
}
END_TEST

START_TEST(thinning_is_unbiased_and_spares_huge_blocks)
{
	enum { SAMPLES = 200000, THINNING = 20 };
	struct random random = {1};
	for (uint64_t size = 1; size < UINT64_C(1000) * INTERVAL; size *= 7) {
		uint64_t weight = heap_sample_weight(size, INTERVAL), total = 0;
		for (int i = 0; i < SAMPLES; i++)
			total += heap_sample_thin(size, INTERVAL, THINNING, &random);
		ck_assert_double_eq_tol((double)total / SAMPLES / (double)weight, 1,
					4 * sqrt((double)THINNING / SAMPLES));
		ck_assert_uint_eq(heap_sample_thin(size, INTERVAL, 1, &random), weight);
	}
	uint64_t huge = UINT64_C(1) << 30;
	for (int i = 0; i < 1000; i++)
		ck_assert_uint_eq(heap_sample_thin(huge, INTERVAL, THINNING, &random), huge);
}
END_TEST

START_TEST(cut_mappings_keep_their_share)
{
	struct sample_buffer buffer;
	sample_buffer_init(&buffer, 1000, false);
	struct heap_log log = {.buffer = &buffer, .page_bytes = PAGE};
	struct live_allocations live = {.log = &log};
	uint64_t page = PAGE;
	struct raw_heap_event sample = {.size = 10 * page, .bytes = 30 * page};
	live_allocations_map(&live, 1, 100 * page, 10 * page, &sample);
	live_allocations_unmap(&live, 2, 102 * page, 5 * page - 1);

	const struct raw_heap_event *events = buffer.batch->heap.items;
	ck_assert_uint_eq(buffer.batch->heap.count, 4);
	ck_assert(events[1].is_free && events[1].serial == events[0].serial);
	ck_assert(events[2].carried && events[2].bytes == 6 * page);
	ck_assert(events[3].carried && events[3].bytes == 9 * page);
	ck_assert(!live_allocations_is_mapped(&live, 106 * page));
	ck_assert(live_allocations_is_mapped(&live, 107 * page));
	live_allocations_deinit(&live);
	sample_buffer_deinit(&buffer);
}
END_TEST

START_TEST(a_late_unmap_keeps_the_newer_mapping)
{
	struct sample_buffer buffer;
	sample_buffer_init(&buffer, 1000, false);
	struct heap_log log = {.buffer = &buffer, .page_bytes = PAGE};
	struct live_allocations live = {.log = &log};
	struct extent old = {1 << 20, 2 << 20}, new = {1 << 20, 1 << 20};
	live_allocations_map(&live, 1, old.address, old.size, NULL);
	live_allocations_map(&live, 2, new.address, new.size, NULL);
	live_allocations_unmap(&live, 2, old.address, old.size);
	ck_assert(live_allocations_is_mapped(&live, 1 << 20));
	ck_assert(!live_allocations_is_mapped(&live, 2 << 20));
	live_allocations_deinit(&live);
	sample_buffer_deinit(&buffer);
}
END_TEST

START_TEST(the_environment_keeps_what_the_user_set)
{
	char *inherited[] = {"LD_PRELOAD=own.so", "SPROF_HEAP=1", "LD_PRELOADED=x", NULL};
	struct error error;
	char **environment = preload_environment(inherited, "/a b/sprof-heap.so", 7, &error);
	ck_assert_str_eq(environment[0], "LD_PRELOADED=x");
	ck_assert_str_eq(environment[1], "LD_LIBRARY_PATH=/a b");
	ck_assert_str_eq(environment[2], "LD_PRELOAD=sprof-heap.so:own.so");
	ck_assert_str_eq(environment[3], "SPROF_HEAP=7");
	ck_assert_ptr_null(environment[4]);
	preload_environment_destroy(environment);
	ck_assert_ptr_null(preload_environment(inherited, "/a:b/sprof-heap.so", 7, &error));
}
END_TEST

UNIT_SUITE(heap, a_message_for_an_earlier_channel_is_dropped,
	   a_seccomp_filter_is_run_as_the_kernel_would, bad_messages_are_counted_and_skipped,
	   a_killed_sender_does_not_block_the_queue, weights_are_unbiased,
	   thinning_is_unbiased_and_spares_huge_blocks, cut_mappings_keep_their_share,
	   a_late_unmap_keeps_the_newer_mapping, the_environment_keeps_what_the_user_set)
