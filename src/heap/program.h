/* Tells beforehand whether a program will load the shim. */
#pragma once

#include "base/error.h"

/* Every Go program has it, stripped or not. */
#define GO_SECTION ".go.buildinfo"

/* For a script, checks its interpreter. An unreadable file passes; its exec reports any error. */
bool program_accepts_shim(const char *path, struct error *error);
