/* When a thread may be stopped with ptrace. */
#pragma once

enum ptrace_use {
	PTRACE_USE_AUTO, /* where nothing else gives its stack */
	PTRACE_USE_ALWAYS,
	PTRACE_USE_NEVER,
};
