/* Finds the channel that the environment names, once, when the program starts. */
#include "heap/shim/preloaded/connection.h"

#include "heap/shim/objects.h"
#include "heap/shim/preloaded/environment.h"
#include "heap/shim/sender.h"
#include "heap/shim/threads.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/shm.h>
#include <sys/stat.h>

THREAD_LOCAL struct thread_sampler local_sampler;

static bool tried;

static void find_pid_namespace(void)
{
	/* glibc exports stat only from 2.33. */
	struct stat status = {0};
	system_call(SYS_newfstatat, AT_FDCWD, (long)"/proc/self/ns/pid", (long)&status, 0, 0, 0);
	hooks.process.pid_namespace = (uint32_t)status.st_ino;
}

static struct channel *attach_segment(uint64_t key)
{
	int segment = (int)(uint32_t)key;
	struct shmid_ds status;
	if (shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(struct channel))
		return NULL;
	struct channel *attached = shmat(segment, NULL, 0);
	if (attached == (void *)-1)
		return NULL;
	if (attached->key == key)
		return attached;
	shmdt(attached);
	return NULL;
}

/* For a program of another user or another IPC namespace. sprof looks for the offer in /proc. */
static struct channel *offer_own_channel(void)
{
	long fd = offer_open(CHANNEL_FILE_NAME), address = -1;
	if (fd < 0)
		return NULL;
	int64_t deadline_nsec = now_nsec() + NSEC_PER_SEC;
	while (!offer_is_filled(fd, sizeof(struct channel)) && now_nsec() < deadline_nsec)
		nap();
	if (offer_is_filled(fd, sizeof(struct channel)))
		address = map_memory(0, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED,
				     fd);
	offer_close(fd);
	return address < 0 ? NULL : (struct channel *)address;
}

void connection_check(void)
{
	if (tried || !environ)
		return;
	KEEP_ERRNO;
	tried = true;
	char *name = environment_find(environ, CHANNEL_VARIABLE);
	uint64_t key = 0;
	for (const char *digit = name; digit && *digit; digit++)
		key = key * 10 + (uint64_t)(*digit - '0');
	if (!key)
		return;
	struct channel *channel = attach_segment(key) ?: offer_own_channel();
	if (!channel) {
		*name = '\0'; /* sprof has gone, and this program's children need not wait for it */
		return;
	}
	hooks.process.main_stack_top = getauxval(AT_RANDOM);
	find_pid_namespace();
	objects_prepare();
	sender_join(channel);
	sender_send(&(struct message){.kind = MESSAGE_START});
}

/* Until the C library has set up the environment, each allocation checks. */
uint64_t connection_idle_bytes(void)
{
	return tried ? UINT64_MAX : 0;
}

void connection_after_fork(void)
{
	KEEP_ERRNO;
	if (!sender_channel)
		return;
	if (getppid() == 0) /* the parent is in another namespace */
		find_pid_namespace();
	/* Forces a new gap, or every child would sample the same allocation first. */
	local_sampler.countdown = local_sampler.gap_key = 0;
	sender_join(sender_channel);
	if (!sender_is_recorded())
		sender_channel = NULL;
}
