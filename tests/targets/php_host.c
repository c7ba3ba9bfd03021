/* Embeds PHP in a second thread, which waits for a line in the function `embedded`. */
#include <pthread.h>
#include <stddef.h>

int php_embed_init(int argc, char **argv);
int zend_eval_string(const char *code, void *result, const char *name);

static void *run_php(void *unused)
{
	php_embed_init(0, NULL);
	zend_eval_string("function embedded() { echo \"ready\\n\"; flush();\n"
			 "fgets(fopen('php://stdin', 'r')); }\n"
			 "embedded();",
			 NULL, "host");
	return unused;
}

int main(void)
{
	pthread_t thread;
	return pthread_create(&thread, NULL, run_php, NULL) || pthread_join(thread, NULL);
}
