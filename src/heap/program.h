/* Tells beforehand whether a program will load the shim. */
#pragma once

#include "base/error.h"

/* A script is judged by its interpreter. What cannot be read passes: starting it will tell. */
bool program_accepts_shim(const char *path, struct error *error);
