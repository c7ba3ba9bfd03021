/* Hosts a JVM, whose Java calls C, which calls Java, which waits in C.
 *
 * usage: embedded_jvm LIBJVM [OPTION...]
 */
#include <dlfcn.h>
#include <jni.h>
#include <stdio.h>
#include <unistd.h>

static volatile int calls;

static void call_java(JNIEnv *env, jclass class, const char *name)
{
	(*env)->CallStaticVoidMethod(env, class,
				     (*env)->GetStaticMethodID(env, class, name, "()V"));
	calls++;
}

/* No table describes its frame, and no analysis of its code can. */
void opaque_call(void (*function)(void));
#if defined(__x86_64__)
__asm__(".text; .type opaque_call, @function; opaque_call: push %rbx; push %rbp; mov %rsp, %rbx;"
	"xor %ebp, %ebp; mov $72, %eax; sub %rax, %rsp; call *%rdi; mov %rbx, %rsp;"
	"pop %rbp; pop %rbx; ret; .size opaque_call, . - opaque_call");
#else
__asm__(".text; .type opaque_call, @function; opaque_call: stp x19, x29, [sp, -32]!;"
	"str x30, [sp, 16]; mov x19, sp; mov x29, 0; mov x1, 64; sub sp, sp, x1; blr x0;"
	"mov sp, x19; ldr x30, [sp, 16]; ldp x19, x29, [sp], 32; ret;"
	".size opaque_call, . - opaque_call");
#endif

static void read_line(void)
{
	calls += (int)read(STDIN_FILENO, &(char){0}, 1);
}

static void wait_in_c(JNIEnv *env, jclass class)
{
	(void)env, (void)class;
	read_line();
	opaque_call(read_line);
	calls++;
}

static void through_c(JNIEnv *env, jclass class)
{
	call_java(env, class, "calledBack");
	calls++;
}

int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	JavaVMOption options[argc];
	for (int i = 2; i < argc; i++)
		options[i - 2] = (JavaVMOption){.optionString = argv[i]};
	JavaVMInitArgs arguments = {JNI_VERSION_10, argc - 2, options, JNI_FALSE};
	__typeof__(&JNI_CreateJavaVM) create = dlsym(library, "JNI_CreateJavaVM");
	JavaVM *vm;
	JNIEnv *env;
	if (create(&vm, (void **)&env, &arguments) != JNI_OK)
		return 1;
	jclass class = (*env)->FindClass(env, "Jvm");
	JNINativeMethod natives[] = {{"throughC", "()V", through_c}, {"waitInC", "()V", wait_in_c}};
	(*env)->RegisterNatives(env, class, natives, 2);
	call_java(env, class, "embedded");
	return 0;
}
