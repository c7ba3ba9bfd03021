/*
 * A program that embeds Perl.  usage: perl_embedded thread|second CODE
 * The code defines `serve`, which runs in another thread, or in a second interpreter.
 */
#include <EXTERN.h>
#include <perl.h>

static PerlInterpreter *construct(char *code)
{
	PerlInterpreter *my_perl = perl_alloc();
	perl_construct(my_perl);
	perl_parse(my_perl, NULL, 3, (char *[]){"", "-e", code, NULL}, NULL);
	perl_run(my_perl);
	return my_perl;
}

__attribute__((noinline)) static void *call_perl(void *interpreter)
{
	PerlInterpreter *my_perl = interpreter;
	PERL_SET_CONTEXT(my_perl);
	call_argv("serve", G_DISCARD | G_EVAL, (char *[]){NULL});
	return NULL;
}

int main(int argc, char **argv, char **env)
{
	PERL_SYS_INIT3(&argc, &argv, &env);
	bool is_second = strcmp(argv[1], "second") == 0;
	char *code = strdup(argv[2]);
	PerlInterpreter *interpreter = construct(code);
	/* This makes the linker copy the variable into the program. */
	PERL_SET_INTERP(interpreter);
	if (is_second)
		return call_perl(construct(code)) != NULL;
	pthread_t thread;
	return pthread_create(&thread, NULL, call_perl, interpreter) || pthread_join(thread, NULL);
}
