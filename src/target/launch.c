#include "target/launch.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/access.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define DEFAULT_PATH "/bin:/usr/bin"

static bool cannot_run(const char *name, int number, struct error *error)
{
	const char *remedy = number == ENOENT ? "check its name and PATH, and any #! line in it"
			     : number == EACCES
				     ? "check that it is a program, with permission to run"
				     : "check that it runs without sprof";
	error_set(error, "cannot run %s: %s; %s", name, strerror(number), remedy);
	error->number = number;
	return false;
}

/* Returns 0, or why the file cannot be executed. */
static int check_executable(const char *path)
{
	struct stat file;
	if (stat(path, &file) != 0)
		return errno == ENOTDIR ? ENOENT : errno;
	return S_ISREG(file.st_mode) && eaccess(path, X_OK) == 0 ? 0 : EACCES;
}

static char *search_path(const char *name, int *failure)
{
	const char *folders = getenv("PATH");
	*failure = ENOENT;
	for (folders = folders ? folders : DEFAULT_PATH;; folders++) {
		int length = (int)strcspn(folders, ":");
		AUTO_FREE char *path =
			xasprintf("%.*s/%s", MAX(length, 1), length ? folders : ".", name);
		if (check_executable(path) == 0)
			return TAKE(path);
		if (*name && access(path, F_OK) == 0)
			*failure = EACCES;
		folders += length;
		if (!*folders)
			return NULL;
	}
}

char *launch_find_program(const char *name, struct error *error)
{
	int failure;
	AUTO_FREE char *path = NULL;
	if (strchr(name, '/')) {
		failure = check_executable(name);
		path = failure ? NULL : xstrdup(name);
	} else {
		path = search_path(name, &failure);
	}
	if (!path) {
		cannot_run(name, failure, error);
		return NULL;
	}

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *foreign = access_foreign_kind(fd);
	if (foreign) {
		error_set(
			error,
			"cannot sample %s: it is %s, and sprof reads only native 64-bit ones; use "
			"perf for it",
			name, foreign);
		return NULL;
	}
	return TAKE(path);
}

static _Noreturn void become_command(const struct launch_request *request, int socket)
{
	char go;
	if (read(socket, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	for (int fd = 0; fd < (int)COUNT_OF(request->standard_fds); fd++)
		if (request->standard_fds[fd] >= 0)
			dup2(request->standard_fds[fd], fd);
	if (request->inheritance.ignores_children)
		signal(SIGCHLD, SIG_IGN);
	setrlimit(RLIMIT_NOFILE, &request->inheritance.fd_limit);
	sigprocmask(SIG_SETMASK, &request->inheritance.signal_mask, NULL);

	/* Unlike execve, this hands a script without a #! line to the shell. */
	execvpe(request->program, request->arguments, request->environment);
	int failure = errno;
	send(socket, &failure, sizeof failure, MSG_NOSIGNAL);
	_exit(EXIT_FAILURE);
}

bool launch_prepare(struct launch *launch, const struct launch_request *request,
		    struct error *error)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_set(error, "cannot start a process: %s; raise ulimit -n",
				 strerror(errno));
	AUTO_CLOSE int ours = ends[0], theirs = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return error_set(error,
				 "cannot start a process: %s; check ulimit -u and free memory",
				 strerror(errno));
	if (pid == 0) {
		close(ours);
		become_command(request, theirs);
	}
	*launch = (struct launch){pid, take_fd(&ours)};
	return true;
}

bool launch_release(struct launch *launch, const char *name, struct error *error)
{
	int failure;
	send(launch->socket, "", 1, MSG_NOSIGNAL);
	if (recv(launch->socket, &failure, sizeof failure, MSG_WAITALL) == sizeof failure) {
		launch_abandon(launch);
		return cannot_run(name, failure, error);
	}
	cleanup_close(&launch->socket);
	return true;
}

void launch_abandon(struct launch *launch)
{
	cleanup_close(&launch->socket);
	kill(launch->pid, SIGKILL);
	waitpid(launch->pid, NULL, 0);
	launch->pid = 0;
}
