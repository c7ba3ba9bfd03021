/*
 * Wraps the allocators of Python's objects. sprof finds the interpreter's tables of them, and puts
 * these wrappers in from outside.
 */
#pragma once

/* Before each recording: tells sprof where the wrappers are, and forgets the one before. */
void objects_prepare(void);
