/*
 * The html format: the files of page/, with the profile inside as deflated JSON in base64. That
 * alphabet holds nothing that HTML gives a meaning to, so no name can become markup.
 */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/html/pack.h"
#include "export/writers.h"

#include <string.h>
#include <zlib.h>

static const char page[] =
#include "export/html/page.inc"
	;

#define PROFILE_PLACE "{{profile}}"

/* Higher levels take several times as long over a large profile, and save little. */
enum { COMPRESSION_LEVEL = 4, BASE64_GROUPS_PER_LINE = 1024 };

static void write_base64(FILE *file, const unsigned char *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t at = 0; at < size; at += 3) {
		size_t taken = MIN(size - at, 3);
		uint32_t group = 0;
		for (size_t i = 0; i < taken; i++)
			group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		if (at / 3 % BASE64_GROUPS_PER_LINE == 0)
			putc_unlocked('\n', file);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= taken ? digits[group >> (18 - 6 * i) & 63] : '=', file);
	}
}

/* Returns NULL if memory runs out. */
static unsigned char *compress_json(const json_t *recordings, uLongf *size)
{
	size_t text_size = json_dumpb(recordings, NULL, 0, JSON_COMPACT);
	AUTO_FREE char *text = xcalloc(text_size, 1);
	if (json_dumpb(recordings, text, text_size, JSON_COMPACT) == 0)
		return NULL;

	*size = compressBound(text_size);
	AUTO_FREE unsigned char *compressed = xcalloc(*size, 1);
	int status = compress2(compressed, size, (Bytef *)text, text_size, COMPRESSION_LEVEL);
	return status == Z_OK ? TAKE(compressed) : NULL;
}

bool write_html(FILE *file, const struct document *document, struct error *error)
{
	json_auto_t *recordings = pack_document(document, error);
	if (!recordings)
		return false;
	uLongf size;
	AUTO_FREE unsigned char *compressed = compress_json(recordings, &size);
	if (!compressed)
		return error_set(error,
				 "out of memory for the page; narrow it with --from and --to");

	const char *place = strstr(page, PROFILE_PLACE);
	fwrite(page, 1, (size_t)(place - page), file);
	write_base64(file, compressed, size);
	fputs(place + strlen(PROFILE_PLACE), file);
	return true;
}
