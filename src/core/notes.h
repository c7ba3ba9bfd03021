/* What the notes of a core file say of its process. */
#pragma once

#include "base/map.h"
#include "image/bytes.h"
#include "target/mappings.h"

#include <signal.h>
#include <sys/procfs.h>

struct core_thread {
	pid_t tid;
	struct user_regs_struct registers;
	uint64_t tls; /* on aarch64, where it is not among those */
};

/* All zeros is empty. */
struct core_notes {
	struct elf_prpsinfo process;
	ARRAY(struct core_thread) threads; /* the one that took the signal is the first */
	struct map tids;		   /* as they were read */
	pid_t outer_pid;       /* unless 0, the one that the notes had before adopt_own_ids */
	int signal;	       /* the first thread's latest, which need not have been fatal */
	siginfo_t signal_info; /* the same thread's; or zeros */
	struct bytes auxv;
	struct mapping_list files; /* those of one name have one `inode`, counted from 1 */
	uint64_t pac_mask;	   /* the bits that sign a return address on aarch64 */
	bool is_from_debugger;
	size_t damaged; /* notes, or entries in them, that were passed over */
};

/* Adds the notes of one PT_NOTE segment, whose bytes it borrows. */
void core_notes_read(struct core_notes *notes, struct bytes segment);
void core_notes_deinit(struct core_notes *notes);

/* A value of the auxiliary vector, or 0. */
uint64_t core_notes_auxv(const struct core_notes *notes, uint64_t type);
/* The mapping of a file that contains an address, or NULL. */
const struct mapping *core_notes_file_at(const struct core_notes *notes, uint64_t address);
