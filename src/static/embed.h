/*
 * This folder holds what sprof-static has in place of the system's files and shared libraries.
 * A file here replaces a module of libengine.a, or a function that local.am names with --wrap.
 */
#pragma once

/* Declares the bytes of a file of the build folder, from NAME up to a zero at NAME_end. */
#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" #name                    \
		"_end: .byte 0\n.popsection");                                                     \
	extern const char(name)[] __attribute__((visibility("hidden"))),                           \
		name##_end[] __attribute__((visibility("hidden")))
