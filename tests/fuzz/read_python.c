/*
 * libFuzzer target. The input is blocks of an interpreter's memory, from which stacks, variables,
 * thread names and locks are read. "--capture PID RUNTIME VERSION FUTEX SP" writes those of a real
 * one, as a seed.
 */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "base/text.h"
#include "base/utf8.h"
#include "image/bytes.h"
#include "runtime/python/gil.h"
#include "runtime/python/locks.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { BLOCK_BYTES = 256, PAGE_BYTES = 4096 };

struct input_header {
	uint64_t tid;
	struct python_file file;
	uint64_t futex, sp;
};

struct block {
	uint64_t address;
	uint8_t bytes[BLOCK_BYTES];
};

/* The rest of a page that has a block reads as zeros. */
struct saved_memory {
	struct memory memory;
	struct map blocks; /* by address */
	struct map pages;
	const struct memory *live; /* while capturing */
};

static const uint8_t *block_at(struct saved_memory *saved, uint64_t address)
{
	static const uint8_t zeros[BLOCK_BYTES];
	static struct block block;
	if (!saved->live)
		return map_get(&saved->blocks, address)
			       ?: map_get(&saved->pages, address / PAGE_BYTES) ? zeros
									       : NULL;
	block.address = address;
	if (!memory_read(saved->live, address, block.bytes, BLOCK_BYTES))
		return NULL;
	if (!map_get(&saved->blocks, address) && memcmp(block.bytes, zeros, BLOCK_BYTES) != 0)
		fwrite(&block, sizeof block, 1, stdout);
	map_put(&saved->blocks, address, &block);
	return block.bytes;
}

static size_t read_saved(const struct memory *memory, const struct memory_range *ranges,
			 size_t count)
{
	struct saved_memory *saved = CONTAINER_OF(memory, struct saved_memory, memory);
	size_t total = 0;
	for (const struct memory_range *range = ranges; count > 0; count--, range++) {
		for (size_t done = 0, size; done < range->size; done += size, total += size) {
			size_t offset = (range->address + done) % BLOCK_BYTES;
			const uint8_t *block = block_at(saved, range->address + done - offset);
			if (!block)
				return total;
			size = MIN(range->size - done, BLOCK_BYTES - offset);
			memcpy((char *)range->buffer + done, block + offset, size);
		}
	}
	return total;
}

static void check_variables(const char *lines)
{
	if (lines &&
	    (!utf8_is_valid(lines) || !ends_with(lines, "\n") || strpbrk(lines, "\t\r\033")))
		abort();
}

/* Returns the number of frames. */
static size_t read_stack(struct python_reader *reader, pid_t tid, bool held)
{
	struct frame_list frames = {0};
	if (python_reader_copy(reader, tid, held) == COPY_TAKEN)
		python_reader_decode(reader, &frames, &(size_t){0});
	array_for_each (frame, &frames.frames) {
		if (!utf8_is_valid(frame->function) || !utf8_is_valid(frame->path))
			abort();
		check_variables(frame->arguments);
		check_variables(frame->locals);
	}
	size_t count = frames.frames.count;
	array_deinit(&frames.frames);
	return count;
}

/* Twice, since the second time uses what the first has cached. */
static void read_lock(struct lock_reader *locks, const struct futex_wait *wait)
{
	for (int i = 0; i < 2; i++) {
		struct runtime_lock lock = {0};
		if (!lock_reader_identify(locks, wait, &lock))
			continue;
		if (!utf8_is_valid(lock.name))
			abort();
		lock_reader_holder(locks, &lock);
	}
}

static size_t read_all(const struct input_header *header, const struct memory *memory)
{
	struct python_runtime runtime;
	python_runtime_detect(&runtime, &header->file, 0, memory);
	if (!runtime.supported || !python_runtime_has_started(&runtime, memory))
		return 0;
	pid_t tid = runtime.leader = (pid_t)(header->tid & INT32_MAX);
	size_t frames = 0;
	for (int anchors = 0; anchors < 2; anchors++) {
		struct python_reader *reader = python_reader_create(&runtime, memory, anchors);
		if (anchors)
			python_reader_enable_locals(reader);
		frames += read_stack(reader, tid, true) + read_stack(reader, tid, false);
		free(python_reader_thread_name(reader, tid));
		struct lock_reader *locks = lock_reader_create(&runtime, memory, reader);
		read_lock(locks, &(struct futex_wait){tid, header->futex, header->sp});
		lock_reader_destroy(locks);
		python_reader_destroy(reader);
	}
	AUTO(gil_reader_deinit) struct gil_reader gil = {0};
	gil_reader_update(&gil, &runtime, memory);
	return frames;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	char **words = *argv;
	if (*argc != 7 || strcmp(words[1], "--capture") != 0)
		return 0;
	struct input_header header = {
		strtoul(words[2], NULL, 0),
		{strtoul(words[3], NULL, 0), .implied_version = strtoul(words[4], NULL, 0)},
		strtoul(words[5], NULL, 0),
		strtoul(words[6], NULL, 0)};
	struct process_memory process = process_memory_of((pid_t)header.tid);
	struct saved_memory saved = {{read_saved}, .live = &process.memory};
	fwrite(&header, sizeof header, 1, stdout);
	size_t frames = read_all(&header, &saved.memory);
	fflush(stdout);
	_exit(frames == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct bytes input = {bytes, size};
	struct input_header header = BYTES_GET(struct input_header, input, 0);
	struct saved_memory saved = {.memory = {read_saved}};
	for (size_t at = sizeof header; at + sizeof(struct block) <= size;
	     at += sizeof(struct block)) {
		uint64_t address = BYTES_GET(uint64_t, input, at);
		map_put(&saved.blocks, address,
			(void *)(bytes + at + offsetof(struct block, bytes)));
		map_put(&saved.pages, address / PAGE_BYTES, &saved);
	}
	read_all(&header, &saved.memory);
	map_deinit(&saved.blocks);
	map_deinit(&saved.pages);
	return 0;
}
