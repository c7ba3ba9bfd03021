/*
 * Both shims have these of their own. The attached one links nothing, and a sanitizer's memcpy
 * would end the program when the preloaded one copies the guard zones of its stack.
 */
#include <string.h>

/* The empty statements keep the compiler from turning each loop into a call of its function. */
void *memcpy(void *to, const void *from, size_t size)
{
	struct __attribute__((may_alias)) chunk {
		char bytes[32];
	};
	size_t done = 0;
	for (; done + sizeof(struct chunk) <= size; done += sizeof(struct chunk)) {
		*(struct chunk *)((char *)to + done) = *(const struct chunk *)((char *)from + done);
		__asm__("" : "+r"(done));
	}
	for (; done < size; done++) {
		((char *)to)[done] = ((const char *)from)[done];
		__asm__("" : "+r"(done));
	}
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	for (size_t done = 0; done < size; done++) {
		((char *)to)[done] = (char)byte;
		__asm__("" : "+r"(done));
	}
	return to;
}
