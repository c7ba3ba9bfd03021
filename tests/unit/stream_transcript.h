/* A sink that prints all it is given with ids resolved, so that two feeds compare as text. */
#pragma once

#include "model/sink.h"

#include <stdio.h>

/* Each call of the sink is one entry, which ends with TRANSCRIPT_MARK. The file stays open. */
struct sink *transcript_create(FILE *file);

#define TRANSCRIPT_MARK "<end of entry>\n"
