/*
 * A static glibc loads the system's modules for user names and character sets, and those work only
 * with the glibc that they came with. sprof-static loads none.
 */
#include "base/macros.h"

#include <endian.h>
#include <errno.h>
#include <iconv.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

#define WRAPS(name) __asm__("__wrap_" #name)

void *load_nothing(const char *name, int mode) WRAPS(__libc_dlopen_mode);
int find_user(uid_t uid, struct passwd *entry, char *bytes, size_t size, struct passwd **found)
	WRAPS(getpwuid_r);
iconv_t open_utf16(const char *to, const char *from) WRAPS(iconv_open);
size_t decode_utf16(iconv_t form, char **from, size_t *left, char **to, size_t *room) WRAPS(iconv);
int close_utf16(iconv_t form) WRAPS(iconv_close);

void *load_nothing(const char *name, int mode)
{
	(void)name, (void)mode;
	return NULL;
}

int find_user(uid_t uid, struct passwd *entry, char *bytes, size_t size, struct passwd **found)
{
	FILE *users = fopen("/etc/passwd", "re");
	*found = NULL;
	if (!users)
		return errno;
	while (fgetpwent_r(users, entry, bytes, size, found) == 0 && entry->pw_uid != uid)
		continue;
	fclose(users);
	return 0;
}

/* The stream reader asks for these alone, and always has room for their UTF-8. */
static const char little_endian[] = "UTF-16LE", big_endian[] = "UTF-16BE";

iconv_t open_utf16(const char *to, const char *from)
{
	(void)to;
	return (iconv_t)(strcmp(from, big_endian) == 0 ? big_endian : little_endian);
}

size_t decode_utf16(iconv_t form, char **from, size_t *left, char **to, size_t *room)
{
	enum { INVALID = -1 };
	while (*left >= sizeof(uint16_t)) {
		uint16_t units[2] = {0};
		size_t count = MIN(*left / sizeof *units, COUNT_OF(units));
		memcpy(units, *from, count * sizeof *units);
		for (size_t i = 0; i < count; i++)
			units[i] = form == big_endian ? be16toh(units[i]) : le16toh(units[i]);

		ucs4_t character;
		int used = u16_mbtoucr(&character, units, count);
		if (used < 0) {
			errno = used == INVALID ? EILSEQ : EINVAL;
			return (size_t)-1;
		}
		int made = u8_uctomb((uint8_t *)*to, character, (ptrdiff_t)*room);
		*from += (size_t)used * sizeof *units;
		*left -= (size_t)used * sizeof *units;
		*to += made;
		*room -= (size_t)made;
	}
	return 0;
}

int close_utf16(iconv_t form)
{
	(void)form;
	return 0;
}
