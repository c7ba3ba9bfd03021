/* Poses as the CPython whose PY_VERSION_HEX is -DPOSE_AS, with absurd offsets, and works. */
#include <stdint.h>
#include <time.h>

__attribute__((section(".PyRuntime"), used)) static struct {
	char cookie[8];
	uint64_t version;
	uint64_t free_threaded;
	uint64_t offsets[128];
} runtime = {
	.cookie = {'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y'},
#ifdef POSE_AS
	.version = POSE_AS,
#endif
	.offsets = {[0 ... 127] = 1 << 20},
};

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		;
	return 0;
}
