/* usage: ruby_embedder LIBRARY CODE     Runs the code in a Ruby that is not on the first thread. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>

static void *run_ruby(void *arguments)
{
	char **argv = arguments;
	void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
	void (*init)(void) = (void (*)(void))dlsym(library, "ruby_init");
	uintptr_t (*eval)(const char *) =
		(uintptr_t(*)(const char *))dlsym(library, "rb_eval_string");
	init();
	eval(argv[2]);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	return argc != 3 || pthread_create(&thread, NULL, run_ruby, argv) ||
	       pthread_join(thread, NULL);
}
