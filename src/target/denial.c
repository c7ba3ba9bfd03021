#include "target/denial.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/procfs.h"

#include <linux/capability.h>
#include <pwd.h>
#include <string.h>

enum { YAMA_DESCENDANTS = 1, YAMA_ADMIN_ONLY = 2, YAMA_NO_ATTACH = 3 };
enum { MOST_ANCESTORS = 1024, PASSWD_BYTES = 4096 };

static void parse_ids(const char *status, const char *key, unsigned ids[ID_COUNT])
{
	char *text = (char *)procfs_status_text(status, key);
	for (size_t i = 0; text && i < ID_COUNT; i++)
		ids[i] = (unsigned)strtoul(text, &text, 10);
}

static struct credentials read_credentials(pid_t tid)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", tid);
	struct credentials credentials = {.permitted = procfs_status_mask(status, "CapPrm"),
					  .effective = procfs_status_mask(status, "CapEff")};
	parse_ids(status, "Uid", credentials.uids);
	parse_ids(status, "Gid", credentials.gids);
	return credentials;
}

static long read_yama_scope(void)
{
	return procfs_read_setting("yama/ptrace_scope");
}

static bool descends_from_sprof(pid_t id)
{
	for (int step = 0; id > 0 && id != getpid() && step < MOST_ANCESTORS; step++) {
		AUTO_FREE char *status = procfs_read(NULL, "%d/status", id);
		id = (pid_t)procfs_status_number(status, "PPid");
	}
	return id == getpid();
}

/* Only the first user namespace maps every id, and it has no outside. */
static bool is_outside_user_namespace(pid_t tid)
{
	AUTO_FREE char *own = procfs_read(NULL, "self/uid_map");
	AUTO_FREE char *target = procfs_read(NULL, "%d/uid_map", tid);
	return own && target && !strstr(own, " 4294967295\n") && strcmp(own, target) != 0;
}

struct denial denial_read(pid_t tid)
{
	return (struct denial){
		.own = read_credentials(getpid()),
		.target = read_credentials(tid),
		.file_owner = procfs_stat("%d/mem", tid).st_uid,
		.yama_scope = read_yama_scope(),
		.is_descendant = descends_from_sprof(tid),
		.is_outside_user_namespace = is_outside_user_namespace(tid),
	};
}

static bool has(const struct credentials *credentials, int capability)
{
	return credentials->effective >> capability & 1;
}

bool denial_spares_only_descendants(void)
{
	if (read_yama_scope() != YAMA_DESCENDANTS)
		return false;
	struct credentials own = read_credentials(getpid());
	return !has(&own, CAP_SYS_PTRACE);
}

static bool all_are(const unsigned ids[ID_COUNT], unsigned id)
{
	return ids[ID_REAL] == id && ids[ID_EFFECTIVE] == id && ids[ID_SAVED] == id;
}

static char *describe_owner(uid_t uid)
{
	char bytes[PASSWD_BYTES];
	struct passwd entry, *found = NULL;
	getpwuid_r(uid, &entry, bytes, sizeof bytes, &found);
	return found ? xasprintf("it belongs to user %s", found->pw_name)
		     : xasprintf("it belongs to user %u", uid);
}

/* The first thing that makes CAP_SYS_PTRACE necessary, as a new string; or NULL. */
static char *find_barrier(const struct denial *denial, const char **way_around)
{
	const struct credentials *own = &denial->own, *target = &denial->target;
	uid_t uid = own->uids[ID_EFFECTIVE];
	bool is_dumpable = denial->file_owner == target->uids[ID_EFFECTIVE];
	*way_around = "";
	if (target->uids[ID_REAL] != uid) {
		if (is_dumpable && denial->yama_scope == 0)
			*way_around = "run as that user, or ";
		return describe_owner(target->uids[ID_REAL]);
	}
	if (!all_are(target->uids, uid))
		return xstrdup("it is setuid");
	if (!is_dumpable)
		return xstrdup("it is not dumpable (it changed its ids, or asked not to be)");
	if (!all_are(target->gids, own->gids[ID_EFFECTIVE]))
		return xstrdup("it runs under another group");
	if (target->permitted & ~own->effective)
		return xstrdup("it has more capabilities than sprof");
	if (denial->yama_scope == YAMA_ADMIN_ONLY)
		return xstrdup("kernel.yama.ptrace_scope is 2");
	if (denial->yama_scope != YAMA_DESCENDANTS || denial->is_descendant)
		return NULL;
	*way_around = "let sprof start the program, or ";
	return xstrdup("kernel.yama.ptrace_scope is 1, it does not descend from sprof");
}

/* CAP_SYS_PTRACE does not open /proc/PID/syscall and mem, which only their owner may read. */
static const char *find_missing_capabilities(const struct denial *denial)
{
	const struct credentials *own = &denial->own;
	bool opens_files = denial->file_owner == own->uids[ID_EFFECTIVE] ||
			   has(own, CAP_DAC_READ_SEARCH) || has(own, CAP_DAC_OVERRIDE);
	if (has(own, CAP_SYS_PTRACE))
		return opens_files ? NULL : "CAP_DAC_READ_SEARCH";
	return opens_files ? "CAP_SYS_PTRACE" : "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH";
}

char *denial_explain(const struct denial *denial)
{
	if (denial->yama_scope >= YAMA_NO_ATTACH)
		return xstrdup("kernel.yama.ptrace_scope is 3, which forbids all tracing until a "
			       "reboot");
	if (denial->is_outside_user_namespace)
		return xstrdup("it is outside sprof's user namespace, where sprof has no rights; "
			       "run sprof outside too");

	const char *way_around, *missing = find_missing_capabilities(denial);
	AUTO_FREE char *barrier = find_barrier(denial, &way_around);
	bool is_root = denial->own.uids[ID_EFFECTIVE] == 0;
	/* Root owns the files of its own processes, dumpable or not. */
	if (!barrier && is_root)
		barrier = xstrdup("it is not dumpable or a security module forbids it");
	if (!barrier || !missing)
		return xstrdup("a security module such as AppArmor, SELinux or Landlock forbids "
			       "it; look for the denial in the kernel's log");
	return xasprintf("%s, and sprof lacks %s; %s%s", barrier, missing, way_around,
			 is_root ? "add that to its container or service"
				 : "use sudo, or grant that");
}
