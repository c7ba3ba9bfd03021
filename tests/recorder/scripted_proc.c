/* The scripted process's files in /proc, and its memory. */
#include "scripted_state.h"

#include "base/cleanup.h"
#include "base/macros.h"

#include <check.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { MOST_FDS = 1024, NAME_SIZE = 32 };

/* By descriptor. A tid of 0 marks a real file. */
static struct {
	pid_t tid;
	char name[NAME_SIZE];
} open_files[MOST_FDS];

/* The test program's own code, as its line in /proc/self/maps gives it. */
static struct {
	uint64_t start, end;
	char rest[PATH_MAX];
} code;

__attribute__((constructor)) static void find_own_code(void)
{
	AUTO_FCLOSE FILE *maps = fopen("/proc/self/maps", "r");
	uint64_t here = (uint64_t)find_own_code;
	char line[PATH_MAX], *next;
	while (!(code.start <= here && here < code.end) && fgets(line, sizeof line, maps)) {
		code.start = strtoull(line, &next, 16);
		code.end = strtoull(next + 1, &next, 16);
		snprintf(code.rest, sizeof code.rest, "%s", next);
	}
}

static uint64_t code_address(void)
{
	return (scripted.execs + 1) << 32;
}

uint64_t scripted_pc(const struct thread_model *thread)
{
	return code_address() + ((uint64_t)thread->where - code.start);
}

static size_t count_threads(void)
{
	size_t count = 0;
	for (size_t i = 0; i < scripted.thread_count; i++)
		count += scripted.threads[i].life != REAPED;
	return count;
}

/* "/proc/ID/NAME" or "/proc/PID/task/ID/NAME". Returns 0 for any other path. */
static pid_t parse_path(const char *path, const char **name)
{
	char *next;
	pid_t id = (pid_t)strtol(path + strlen("/proc/"), &next, 10);
	if (strncmp(next, "/task/", strlen("/task/")) == 0)
		id = (pid_t)strtol(next + strlen("/task/"), &next, 10);
	*name = next + 1;
	return id;
}

static size_t foreign_ids;
static unsigned vain_opens;

void use_ids_elsewhere(size_t count)
{
	foreign_ids += count;
}

unsigned opens_of_absent_threads(void)
{
	return vain_opens;
}

int kernel_open(const char *path, int flags)
{
	const char *name;
	pid_t tid = parse_path(path, &name);
	if (strcmp(path, "/proc/loadavg") == 0) {
		tid = SCRIPTED_PID;
		name = "loadavg";
	}
	if (scripted.open_failure) {
		errno = scripted.open_failure;
		return -1;
	}
	if (tid && !scripted_find(tid)) {
		vain_opens++;
		errno = ENOENT;
		return -1;
	}
	bool is_program = tid && strcmp(name, "exe") == 0;
	int fd = open(is_program ? "/proc/self/exe" : tid ? "/dev/null" : path, flags);
	if (fd >= 0) {
		ck_assert_int_lt(fd, MOST_FDS);
		open_files[fd].tid = is_program ? 0 : tid;
		snprintf(open_files[fd].name, NAME_SIZE, "%s", name);
	}
	return fd;
}

static void print_call(FILE *out, const struct thread_model *thread)
{
	if (thread->life == RUNNING)
		fputs("running\n", out);
	else if (thread->life == ZOMBIE)
		fputs("-1 0x0 0x0\n", out);
	else
		fprintf(out, "%ld 0x0 0x0 0x0 0x0 0x0 0x0 %#" PRIx64 " %#" PRIx64 "\n",
			thread->call, STACK_POINTER, scripted_pc(thread));
}

/* A thread that has exited has no memory, and so these files are empty. */
static void print_memory_file(FILE *out, const char *name)
{
	if (strcmp(name, "maps") == 0)
		fprintf(out, "%" PRIx64 "-%" PRIx64 "%s", code_address(),
			code_address() + code.end - code.start, code.rest);
	else if (strcmp(name, "cmdline") == 0)
		fwrite(scripted.command, strlen(scripted.command) + 1, 1, out);
	else if (strcmp(name, "auxv") == 0)
		fwrite(&(Elf64_auxv_t){AT_RANDOM, {COOKIE_ADDRESS}}, sizeof(Elf64_auxv_t), 1, out);
	else if (strcmp(name, "statm") == 0)
		fputs("100 50 10 0 0 0 0\n", out);
}

static void print_file(FILE *out, const struct thread_model *thread, const char *name)
{
	char state = "RSZ"[thread->life];
	if (strcmp(name, "schedstat") == 0)
		fprintf(out, "%" PRId64 " 0 %" PRId64 "\n", thread->cpu_nsec, thread->timeslices);
	else if (strcmp(name, "syscall") == 0)
		print_call(out, thread);
	else if (strcmp(name, "loadavg") == 0)
		fprintf(out, "0 0 0 1/1 %zu\n",
			SCRIPTED_PID + scripted.thread_count + foreign_ids - 1);
	else if (strcmp(name, "comm") == 0)
		fprintf(out, "%s\n", thread->name);
	else if (strcmp(name, "stat") == 0)
		fprintf(out,
			"%d (%s) %c 1 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 %zu"
			" 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n",
			thread->public.tid, thread->name, state, count_threads());
	else if (strcmp(name, "status") == 0)
		fprintf(out, "State:\t%c\nTgid:\t%d\nPPid:\t1\nTracerPid:\t0\nNSpid:\t%d\n", state,
			SCRIPTED_PID, thread->public.tid);
	else if (thread->life != ZOMBIE)
		print_memory_file(out, name);
}

ssize_t kernel_pread(int fd, void *buffer, size_t size, off_t offset)
{
	if (fd < 0 || !open_files[fd].tid)
		return pread(fd, buffer, size, offset);
	const struct thread_model *thread = scripted_call(open_files[fd].name, open_files[fd].tid);
	if (!thread) {
		errno = ESRCH;
		return -1;
	}
	AUTO_FREE char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);
	print_file(out, thread, open_files[fd].name);
	fclose(out);
	size_t start = MIN((size_t)offset, length);
	size = MIN(size, length - start);
	memcpy(buffer, text + start, size);
	return (ssize_t)size;
}

/* As before Linux 6.11, mappings cannot be asked for one at a time. */
int kernel_ioctl(int fd, unsigned long request, void *argument)
{
	if (_IOC_TYPE(request) == _IOC_TYPE(PERF_EVENT_IOC_ENABLE))
		return scripted_perf_ioctl(fd, request, argument);
	errno = ENOTTY;
	return -1;
}

int kernel_stat(const char *path, struct stat *file)
{
	const char *name;
	*file = (struct stat){.st_nlink = count_threads() + 2};
	errno = ENOENT;
	return parse_path(path, &name) == SCRIPTED_PID && strcmp(name, "task") == 0 ? 0 : -1;
}

/* The scripted process has no descriptors. */
ssize_t kernel_readlink(const char *path, char *buffer, size_t size)
{
	(void)path, (void)buffer, (void)size;
	errno = ENOENT;
	return -1;
}

int kernel_copy_fd(pid_t pid, int fd)
{
	(void)pid, (void)fd;
	errno = EBADF;
	return -1;
}

bool kernel_list(const char *path, pid_list *ids)
{
	const char *name;
	bool lists_threads = parse_path(path, &name) == SCRIPTED_PID;
	for (size_t i = 0; i < scripted.thread_count; i++) {
		const struct thread_model *thread = &scripted.threads[i];
		if (thread->life != REAPED && (lists_threads || thread->public.tid == SCRIPTED_PID))
			array_push(ids, thread->public.tid);
	}
	return true;
}

pid_t kernel_getpgid(pid_t pid)
{
	errno = ESRCH;
	return scripted_find(pid) ? SCRIPTED_PID : -1;
}

pid_t kernel_getsid(pid_t pid)
{
	return kernel_getpgid(pid);
}

/* The stack is all zeros, so that each walk ends after the leaf. */
static bool read_memory(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	bool is_cookie = address == COOKIE_ADDRESS;
	bool is_stack = address >= STACK_POINTER - 4096 && address < STACK_END;
	const struct thread_model *thread = scripted_call(is_cookie  ? "cookie"
							  : is_stack ? "stack"
								     : "code",
							  tid);
	is_cookie = address == COOKIE_ADDRESS; /* the script may just have moved it */
	if (!thread || thread->life == ZOMBIE || !(is_cookie || is_stack))
		return false;
	memset(buffer, is_cookie ? (int)scripted.execs + 1 : 0, size);
	return true;
}

ssize_t kernel_process_vm_readv(pid_t tid, const struct iovec *local, const struct iovec *remote,
				size_t count)
{
	size_t total = 0;
	for (size_t i = 0; i < count && read_memory(tid, (uint64_t)remote[i].iov_base,
						    local[i].iov_base, local[i].iov_len);
	     i++)
		total += local[i].iov_len;
	errno = EFAULT;
	return total > 0 ? (ssize_t)total : -1;
}
