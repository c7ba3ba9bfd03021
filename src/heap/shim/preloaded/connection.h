/* The preloaded shim's part of the connection that heap/shim/sender.h declares. */
#pragma once

void connection_after_fork(void);
