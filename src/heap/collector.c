#include "heap/collector.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"
#include "heap/hooks.h"
#include "target/old_headers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

/* The longest pause that sprof's death can cause. A running service is the less patient. */
#define COMMAND_PATIENCE_NSEC NSEC_PER_SEC
#define ATTACHED_PATIENCE_NSEC (250 * NSEC_PER_MSEC)
/* Where one call cannot wait for all channels. */
#define POLL_NSEC (500 * NSEC_PER_USEC)

static struct channel_reader *add_reader(struct collector *collector, struct channel *channel,
					 uint32_t segment, int64_t patience_nsec)
{
	struct random random = random_fresh();
	struct channel_reader *reader = xcalloc(1, sizeof *reader);
	reader_init(reader, channel, (random_next(&random) | 1) << 32 | segment,
		    &(struct channel_settings){collector->interval_bytes,
					       collector->follows_children, patience_nsec});
	array_push(&collector->readers, reader);
	return reader;
}

struct channel_reader *collector_add_segment(struct collector *collector, struct error *error)
{
	int segment = shmget(IPC_PRIVATE, sizeof(struct channel), IPC_CREAT | SHM_NORESERVE | 0600);
	if (segment < 0) {
		error_set_errno(error, "cannot create System V shared memory, which --mode heap "
				       "needs and --memory does not");
		return NULL;
	}
	struct channel *channel = shmat(segment, NULL, 0);
	bool attached = channel != (void *)-1 ||
			error_set_errno(error, "cannot map shared memory for --mode heap");
	shmctl(segment, IPC_RMID, NULL);
	if (!attached)
		return NULL;
	struct channel_reader *reader =
		add_reader(collector, channel, (uint32_t)segment, COMMAND_PATIENCE_NSEC);
	reader->inode = (uint64_t)segment; /* the kernel shows it in that place */
	reader->path = "/SYSV00000000 (deleted)";
	return reader;
}

/* The seal keeps the target from cutting the file under sprof. The full size is its signal. */
struct channel_reader *collector_add_offer(struct collector *collector, int fd, bool is_attached)
{
	struct stat file;
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) != 0 || fstat(fd, &file) != 0 ||
	    ftruncate(fd, sizeof(struct channel) - 1) != 0)
		return NULL;
	struct channel *channel =
		mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (channel == MAP_FAILED)
		return NULL;
	struct channel_reader *reader =
		add_reader(collector, channel, 0,
			   is_attached ? ATTACHED_PATIENCE_NSEC : COMMAND_PATIENCE_NSEC);
	reader->inode = file.st_ino;
	reader->path = "/memfd:" CHANNEL_FILE_NAME " (deleted)";
	reader->used_nsec = now_nsec();
	return ftruncate(fd, sizeof *channel) == 0 ? reader : NULL;
}

struct channel_reader *collector_find(const struct collector *collector, uint64_t key)
{
	array_for_each (reader, &collector->readers)
		if ((*reader)->key == key)
			return *reader;
	return NULL;
}

struct channel_reader *collector_find_mapped(const struct collector *collector, const char *maps)
{
	array_for_each (reader, &collector->readers)
		if (reader_is_mapped(*reader, maps))
			return *reader;
	return NULL;
}

void collector_remove(struct collector *collector, size_t index)
{
	reader_deinit(collector->readers.items[index]);
	free(collector->readers.items[index]);
	array_swap_remove(&collector->readers, index);
}

void collector_deinit(struct collector *collector)
{
	while (collector->readers.count > 0)
		collector_remove(collector, collector->readers.count - 1);
	array_deinit(&collector->readers);
}

/* The kernel's struct futex_waitv and FUTEX_32. */
struct awaited_word {
	uint64_t value, address;
	uint32_t flags, reserved;
};

enum { AWAITS_32_BITS = 2 };

/* futex_waitv came with Linux 5.16, and takes at most 128 words. */
void collector_wait(struct collector *collector, int64_t deadline_nsec)
{
	cpu_follower_expire(&collector->follower, now_nsec());
	AUTO_ARRAY ARRAY(struct awaited_word) words = {0};
	array_for_each (reader, &collector->readers) {
		struct eventcount *work = &(*reader)->channel->work;
		array_push(&words, (struct awaited_word){.value = eventcount_prepare_wait(work),
							 .address = (uintptr_t)&work->state,
							 .flags = AWAITS_32_BITS});
		if (reader_has_message(*reader))
			return;
	}
	if (words.count == 1) {
		eventcount_wait(&collector->readers.items[0]->channel->work,
				(uint32_t)words.items[0].value, deadline_nsec);
		return;
	}
	struct timespec deadline = timespec_from_nsec(deadline_nsec);
	if (words.count > 0) {
		if (syscall(SYS_futex_waitv, words.items, words.count, 0, &deadline,
			    CLOCK_MONOTONIC) >= 0 ||
		    errno == EAGAIN || errno == ETIMEDOUT)
			return;
		deadline = timespec_from_nsec(MIN(deadline_nsec, now_nsec() + POLL_NSEC));
	}
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
}
