/* A script's path, and what its source says of a position. */
#pragma once

#include "runtime/v8/reader.h"

struct v8_class_member {
	uint32_t position;
	const char *class_name;
};

struct v8_script {
	int id;
	const char *path;
	int first_line;
	int failed_reads;	   /* of its source */
	const uint32_t *line_ends; /* NULL until that has been read */
	size_t line_count;
	const struct v8_class_member *members;
	size_t member_count;
};

/* No other script of its isolate ever has it. -1 if the object is no script. */
int v8_script_id(struct v8_reader *reader, struct v8_object script);
/* NULL if it is no script. */
const struct v8_script *v8_script_of(struct v8_reader *reader, struct v8_object object);

/* 0 if it is not known. */
int v8_script_line(const struct v8_script *script, int position);
/* The class of the method that starts there, or NULL. */
const char *v8_script_class(const struct v8_script *script, int position);
