#include "unit.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "target/denial.h"

#include <linux/capability.h>

/* Ids that no account has. */
enum { ME = 4000001, OTHER = 4000002 };

#define TRACE (1U << CAP_SYS_PTRACE)
#define READ (1U << CAP_DAC_READ_SEARCH)
#define OVERRIDE (1U << CAP_DAC_OVERRIDE)
#define USER(id, capabilities)                                                                     \
	{                                                                                          \
		{id, id, id}, {id, id, id}, capabilities, capabilities                             \
	}
#define SUDO "use sudo, or grant that"

static const struct {
	struct denial denial;
	const char *reason;
} cases[] = {
	{{USER(ME, 0), USER(OTHER, 0), .file_owner = OTHER},
	 "it belongs to user 4000002, and sprof lacks CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH; run "
	 "as that user, or " SUDO},
	{{USER(ME, TRACE), USER(OTHER, 0), .file_owner = OTHER, .yama_scope = 1},
	 "it belongs to user 4000002, and sprof lacks CAP_DAC_READ_SEARCH; " SUDO},
	{{USER(0, OVERRIDE), USER(OTHER, 0), .file_owner = 0},
	 "it belongs to user 4000002, and sprof lacks CAP_SYS_PTRACE; add that to its container or "
	 "service"},
	{{USER(ME, READ), {.uids = {ME, 0, 0}}, .file_owner = 0},
	 "it is setuid, and sprof lacks CAP_SYS_PTRACE; " SUDO},
	{{USER(ME, TRACE), USER(ME, 0), .file_owner = 0},
	 "it is not dumpable (it changed its ids, or asked not to be), and sprof lacks "
	 "CAP_DAC_READ_SEARCH; " SUDO},
	{{USER(ME, 0), {.uids = {ME, ME, ME}, .gids = {OTHER, OTHER, OTHER}}, .file_owner = ME},
	 "it runs under another group, and sprof lacks CAP_SYS_PTRACE; " SUDO},
	{{USER(ME, 0), USER(ME, READ), .file_owner = ME},
	 "it has more capabilities than sprof, and sprof lacks CAP_SYS_PTRACE; " SUDO},
	{{USER(0, 0), USER(0, 0), .file_owner = 0},
	 "it is not dumpable or a security module forbids it, and sprof lacks CAP_SYS_PTRACE; add "
	 "that to its container or service"},
	{{USER(ME, 0), USER(ME, 0), .file_owner = ME, .yama_scope = 1},
	 "kernel.yama.ptrace_scope is 1, it does not descend from sprof, and sprof lacks "
	 "CAP_SYS_PTRACE; let sprof start the program, or " SUDO},
	{{USER(ME, 0), USER(ME, 0), .file_owner = ME, .yama_scope = 2, .is_descendant = true},
	 "kernel.yama.ptrace_scope is 2, and sprof lacks CAP_SYS_PTRACE; " SUDO},
	{{USER(0, TRACE | READ), USER(0, 0), .yama_scope = 3},
	 "kernel.yama.ptrace_scope is 3, which forbids all tracing until a reboot"},
	{{USER(0, TRACE | READ), USER(0, 0), .is_outside_user_namespace = true},
	 "it is outside sprof's user namespace, where sprof has no rights; run sprof outside too"},
	{{USER(ME, 0), USER(ME, 0), .file_owner = ME, .yama_scope = 1, .is_descendant = true},
	 "a security module such as AppArmor, SELinux or Landlock forbids it; look for the denial "
	 "in the kernel's log"},
	{{USER(ME, TRACE | READ), USER(OTHER, 0), .file_owner = OTHER, .yama_scope = 2},
	 "a security module such as AppArmor, SELinux or Landlock forbids it; look for the denial "
	 "in the kernel's log"},
};

START_TEST(a_denial_names_its_barrier_and_only_what_is_missing)
{
	AUTO_FREE char *reason = denial_explain(&cases[_i].denial);
	ck_assert_str_eq(reason, cases[_i].reason);
}
END_TEST

UNIT_LOOP(a_denial_names_its_barrier_and_only_what_is_missing, COUNT_OF(cases))
