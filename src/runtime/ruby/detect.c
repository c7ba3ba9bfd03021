#include "runtime/ruby/detect.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/file_bytes.h"
#include "runtime/ruby/classes.h"
#include "runtime/ruby/iseq.h"
#include "runtime/ruby/objects.h"
#include "runtime/ruby/stack.h"
#include "runtime/ruby/threads.h"
#include "runtime/thread_record.h"

enum { DATA_LIMIT = 1 << 20, STRUCTURE_LIMIT = 2048, MUSL_MUTEX_SIZE = 40, ATTEMPTS = 3 };

static const char *string_named(struct image *image, const char *symbol)
{
	return bytes_string(file_bytes_at_symbol(image, symbol), 0);
}

static struct ruby_getter getter_named(struct image *image, const char *symbol)
{
	uint64_t entry;
	return image_find_symbol(image, symbol, &entry, NULL) ? ruby_read_getter(image, entry)
							      : (struct ruby_getter){0};
}

/*
 * From 3.3 a stripped file has no symbol for the VM. But rb_during_gc goes from there to the object
 * space and to its flags, or else hands that space to a collector which is a library.
 */
static void find_vm_and_collector(struct ruby_file *file, struct image *image)
{
	struct ruby_getter flags = getter_named(image, "rb_during_gc");
	struct ruby_getter count = getter_named(image, "rb_gc_count");
	size_t beyond_vm = flags.is_whole ? 2 : 1;
	if (flags.start && flags.count > beyond_vm) {
		file->vm = flags;
		file->vm.count -= beyond_vm;
		file->shows_collector = flags.is_whole && count.is_whole && count.count > 0;
	}
	if (file->shows_collector) {
		file->objspace_at = flags.offsets[flags.count - 2];
		file->gc_flags_at = flags.offsets[flags.count - 1];
		file->gc_count_at = count.offsets[count.count - 1];
		return;
	}
	uint64_t variable;
	if (image_find_symbol(image, "ruby_current_vm_ptr", &variable, NULL))
		file->vm = (struct ruby_getter){variable, .count = 1};
}

/* The table of symbols is searched for, unless the file names it. */
static void find_data(struct ruby_file *file, struct image *image)
{
	if (!image_find_symbol(image, "ruby_global_symbols", &file->data, &file->data_size))
		image_find_section(image, ".data", &file->data, &file->data_size);
	file->data_size = MIN(file->data_size, DATA_LIMIT);
}

bool ruby_file_probe(struct ruby_file *file, struct image *image)
{
	*file = (struct ruby_file){0};
	const char *version = string_named(image, "ruby_version");
	if (!version || !image_find_symbol(image, "rb_cComplex", &file->late_class, NULL))
		return false;
	snprintf(file->version, sizeof file->version, "%.*s", (int)strspn(version, "0123456789."),
		 version);
	char *end;
	unsigned major = (unsigned)strtoul(file->version, &end, 10);
	if (*end == '.')
		file->layout = ruby_layout_of(major, (unsigned)strtoul(end + 1, NULL, 10));
	file->uses_musl = strstr(string_named(image, "ruby_platform") ?: "", "musl");
	find_vm_and_collector(file, image);
	find_data(file, image);
	ruby_yjit_probe(&file->yjit, image);
	return true;
}

static uint64_t follow(struct ruby_memory target, const struct ruby_getter *getter, uint64_t bias)
{
	uint64_t value = getter->start + bias;
	for (size_t i = 0; i < getter->count; i++)
		value = ruby_word(target, value + (uint64_t)(int64_t)getter->offsets[i]);
	return value;
}

/* The main thread is the first of its list, except for a moment after a fork. */
static uint64_t head_of_threads(struct ruby_memory target, uint64_t thread)
{
	enum { MOST_BEFORE = 4096 };
	for (int i = 0; i < MOST_BEFORE && ruby_is_thread(target, thread); i++)
		thread = ruby_word(target, thread + RUBY_LIST_PREVIOUS_AT);
	return thread;
}

/* The main ractor is the first of its list. */
static bool find_lists(struct ruby_vm *vm, struct ruby_memory target, uint64_t thread)
{
	enum { FROM_THREADS_TO_SCHEDULER = 32 };
	uint64_t ractor = ruby_word(target, vm->address + RUBY_VM_MAIN_RACTOR_AT);
	uint64_t node = ruby_word(target, vm->address + RUBY_VM_RACTORS_AT);
	uint64_t threads = head_of_threads(target, thread);
	if (!ruby_is_thread(target, thread) ||
	    ruby_word(target, thread + RUBY_THREAD_RACTOR_AT) != ractor ||
	    !ruby_is_thread(target, ruby_word(target, threads)) ||
	    node - ractor > STRUCTURE_LIMIT || threads - ractor > STRUCTURE_LIMIT)
		return false;
	vm->ractor.node = (unsigned)(node - ractor);
	vm->ractor.threads = (unsigned)(threads - ractor);
	vm->ractor.gvl_holder = vm->ractor.threads + FROM_THREADS_TO_SCHEDULER +
				(vm->layout->has_shared_threads ? vm->mutex_size : 0);
	uint64_t holder = ruby_word(target, ractor + vm->ractor.gvl_holder);
	return !holder || ruby_word(target, holder + RUBY_THREAD_RACTOR_AT) == ractor;
}

/* It has a count and two pointers. An operator's id is its character. */
static bool find_symbols(struct ruby_vm *vm, struct ruby_memory target, uint64_t data, size_t size)
{
	enum { FEWEST_IDS = 256 };
	AUTO_FREE uint64_t *words = xcalloc(size / RUBY_WORD + 1, RUBY_WORD);
	size_t count = memory_read_some(target.memory, data, words, size) / RUBY_WORD;
	for (size_t i = 0; i + 2 < count; i++) {
		vm->symbols = data + i * RUBY_WORD;
		if (words[i] >= FEWEST_IDS && words[i] <= INT32_MAX && words[i + 1] &&
		    words[i + 2] && ruby_id_is(target, '+', "+"))
			return true;
	}
	return false;
}

static bool names_class(struct ruby_memory target, uint64_t class, const char *expected)
{
	AUTO_FREE char *prefix = ruby_method_prefix(target, class);
	return prefix && strcmp(prefix, expected) == 0;
}

/* The class of a class is a singleton, so this tries both ways to a name. */
static bool names_classes(struct ruby_memory target, uint64_t complex)
{
	return names_class(target, complex, "Complex#") &&
	       names_class(target, ruby_word(target, complex + RUBY_OBJECT_CLASS_AT), "Complex.");
}

/* In the VM, the list of shapes comes just before the root shape, which is its first. */
static bool find_class_names(struct ruby_vm *vm, struct ruby_memory target, uint64_t complex)
{
	if (vm->layout->class.storage != RUBY_IN_SHAPED_IVARS)
		return names_classes(target, complex);
	uint64_t words[STRUCTURE_LIMIT / RUBY_WORD];
	size_t count =
		memory_read_some(target.memory, vm->address, words, sizeof words) / RUBY_WORD;
	for (size_t i = 0; i + 1 < count; i++) {
		vm->shape_list = vm->address + i * RUBY_WORD;
		if (words[i] && words[i] == words[i + 1] && names_classes(target, complex))
			return true;
	}
	return false;
}

/* The name comes after a scheduler, which may be nil, and a count of blocking fibers. */
static bool is_thread_name(struct ruby_memory target, uint64_t field)
{
	enum { SCHEDULER_BEFORE = 16, BLOCKING_BEFORE = 8 };
	uint64_t nil = target.vm->layout->nil, name = ruby_word(target, field);
	uint64_t scheduler = ruby_word(target, field - SCHEDULER_BEFORE);
	return (name == nil || ruby_type_of(target, name) == RUBY_STRING) &&
	       ruby_word(target, field - BLOCKING_BEFORE) <= 1 &&
	       (scheduler == nil || ruby_type_of(target, scheduler) != RUBY_NO_OBJECT);
}

static void find_thread_name(struct ruby_vm *vm, struct ruby_memory target, uint64_t thread)
{
	static const int shifts[] = {0, 8, -8, 16, -16, 24};
	for (size_t i = 0; i < COUNT_OF(shifts) && !vm->thread_name; i++) {
		unsigned offset = vm->layout->thread.name + (unsigned)shifts[i];
		if (is_thread_name(target, thread + offset))
			vm->thread_name = offset;
	}
}

/* Only the first stack of the first thread has an iseq in its outermost frame. */
static bool has_sound_stack(struct ruby_memory target, uint64_t thread)
{
	struct ruby_context context;
	struct ruby_control_frame outermost;
	if (!ruby_context_read(&context, target, thread) ||
	    !ruby_context_is_sound(&context, target.vm->layout) ||
	    !memory_read(target.memory, ruby_context_end(&context) - target.vm->layout->frame_size,
			 &outermost, sizeof outermost))
		return false;
	AUTO(ruby_place_deinit)
	struct ruby_place place = ruby_place_in_iseq(target, outermost.iseq, outermost.pc, 0);
	return !outermost.iseq || (place.function && !place.has_lost_line);
}

static bool check_layout(struct ruby_vm *vm, const struct ruby_file *file, uint64_t bias,
			 struct ruby_memory target)
{
	uint64_t thread = ruby_word(target, vm->address + RUBY_VM_MAIN_THREAD_AT);
	pid_t tid = ruby_thread_tid(target, thread);
	if (!may_be_tid(tid) || !find_lists(vm, target, thread) ||
	    !has_sound_stack(target, thread) ||
	    !find_symbols(vm, target, file->data + bias, file->data_size) ||
	    !find_class_names(vm, target, ruby_word(target, file->late_class + bias)))
		return false;
	find_thread_name(vm, target, thread);
	if (file->shows_collector) {
		uint64_t objspace = ruby_word(target, vm->address + (uint32_t)file->objspace_at);
		vm->gc_flags = objspace + (uint32_t)file->gc_flags_at;
		vm->gc_count = objspace + (uint32_t)file->gc_count_at;
	}
	return true;
}

/* At its end, Ruby drops the main thread's context and then the ractors. */
static bool is_running(struct ruby_memory target)
{
	const struct ruby_vm *vm = target.vm;
	uint64_t thread = ruby_word(target, vm->address + RUBY_VM_MAIN_THREAD_AT);
	return vm->address && ruby_int(target, vm->address + RUBY_VM_RACTOR_COUNT_AT) > 0 &&
	       (!ruby_is_thread(target, thread) ||
		ruby_word(target, thread + vm->layout->thread.context));
}

/* The process runs on meanwhile, so one failure proves nothing. */
enum ruby_detection ruby_vm_detect(struct ruby_vm *vm, const struct ruby_file *file, uint64_t bias,
				   const struct memory *memory)
{
	struct ruby_memory target = {memory, vm};
	*vm = (struct ruby_vm){
		.layout = file->layout,
		.uses_musl = file->uses_musl,
		.mutex_size = file->uses_musl ? MUSL_MUTEX_SIZE : ruby_glibc_mutex_size,
	};
	if (!ruby_word(target, file->late_class + bias))
		return RUBY_NOT_RUNNING;
	vm->address = follow(target, &file->vm, bias);
	for (int attempt = 0; attempt < ATTEMPTS && is_running(target); attempt++)
		if (check_layout(vm, file, bias, target))
			return RUBY_RUNNING;
	return is_running(target) ? RUBY_LAYOUT_DIFFERS : RUBY_NOT_RUNNING;
}
