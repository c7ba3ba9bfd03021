#include "runtime/php/functions.h"

#include "base/alloc.h"
#include "image/bytes.h"

enum {
	MOST_TEXT_BYTES = 8192, /* of one name or path */
	MOST_BYTES = 8 << 20,
	ENTRY_BYTES = 64, /* about what the tables add to a function or a line */
};

void php_functions_deinit(struct php_functions *functions)
{
	array_for_each (memo, &functions->memos)
		free(*memo);
	array_deinit(&functions->memos);
	map_deinit(&functions->lasting);
	interner_deinit(&functions->distinct);
	interner_deinit(&functions->lines);
	array_deinit(&functions->key);
	*functions = (struct php_functions){0};
}

void php_functions_trim(struct php_functions *functions)
{
	if (functions->bytes + functions->lasting.count * ENTRY_BYTES > MOST_BYTES)
		php_functions_deinit(functions);
}

static char *extend_key(struct php_functions *functions, size_t size)
{
	array_reserve(&functions->key, functions->key.count + size + 1);
	char *end = functions->key.items + functions->key.count;
	functions->key.count += size;
	end[size] = '\0';
	return end;
}

static void add_text(struct php_functions *functions, const char *text)
{
	size_t length = strlen(text);
	memcpy(extend_key(functions, length), text, length + 1);
}

/* It ends at a NUL, which hides the rest of an anonymous class's name from PHP's users too. */
static bool add_string(struct php_functions *functions, const struct memory *memory,
		       uint64_t address)
{
	struct zend_string_head head;
	if (!memory_read(memory, address, &head, sizeof head) ||
	    (head.type_info & ZEND_TYPE_MASK) != ZEND_IS_STRING || head.length > MOST_TEXT_BYTES)
		return false;
	char *text = extend_key(functions, head.length);
	if (!memory_read(memory, address + sizeof head, text, head.length))
		return false;
	functions->key.count -= head.length - strlen(text);
	return *text != '\0';
}

/* From 8.4 a closure's name says where it is. Before, it has the namespace, as its class does. */
static void shorten_closure_name(struct php_functions *functions, size_t class_at, size_t name_at)
{
	char *key = functions->key.items;
	const char *mark = strstr(key + name_at, "{closure");
	if (!mark)
		return;
	size_t start = starts_with(mark, "{closure:") ? class_at : name_at;
	functions->key.count = start + strlen(mark);
	memmove(key + start, mark, strlen(mark) + 1);
}

static bool add_name(struct php_functions *functions, const struct memory *memory,
		     const struct zend_function_head *head)
{
	if (!head->name) {
		add_text(functions, "<main>");
		return true;
	}
	if (!head->scope)
		return add_string(functions, memory, head->name);
	size_t class_at = functions->key.count;
	if (!add_string(functions, memory, read_word(memory, head->scope + PHP_CLASS_NAME_AT)))
		return false;
	add_text(functions, "::");
	size_t name_at = functions->key.count;
	if (!add_string(functions, memory, head->name))
		return false;
	if (head->flags & ZEND_ACC_CLOSURE)
		shorten_closure_name(functions, class_at, name_at);
	return true;
}

static enum php_function_kind kind_of(const struct zend_function_head *head)
{
	if (head->type == ZEND_INTERNAL_FUNCTION && !head->name)
		return PHP_FIBER_BOTTOM;
	if (head->type == ZEND_INTERNAL_FUNCTION)
		return head->flags & (ZEND_ACC_CLOSURE | ZEND_ACC_CALL_VIA_TRAMPOLINE)
			       ? PHP_BUILT_IN_COPY
			       : PHP_BUILT_IN;
	if (head->flags & ZEND_ACC_CALL_VIA_TRAMPOLINE)
		return PHP_TRAMPOLINE;
	if (!head->name)
		return PHP_SCRIPT;
	return head->flags & ZEND_ACC_CLOSURE ? PHP_CLOSURE : PHP_NAMED;
}

static bool add_code(struct php_functions *functions, struct php_function *function,
		     const struct php_layout *layout, const struct memory *memory, uint64_t address)
{
	uint8_t buffer[PHP_MOST_FUNCTION_BYTES];
	struct bytes fields = {buffer, layout->filename_at + sizeof(uint64_t)};
	if (!memory_read(memory, address, buffer, fields.size))
		return false;
	function->oplines = BYTES_GET(uint64_t, fields, layout->oplines_at);
	function->opline_count = BYTES_GET(uint32_t, fields, layout->opline_count_at);
	function->is_in_opcache =
		!BYTES_GET(uint64_t, fields, layout->filename_at - PHP_REFCOUNT_BEFORE_FILENAME);
	return function->opline_count > 0 &&
	       add_string(functions, memory, BYTES_GET(uint64_t, fields, layout->filename_at));
}

const struct php_function *php_function_read(struct php_functions *functions,
					     const struct php_layout *layout,
					     const struct memory *memory, uint64_t address)
{
	struct zend_function_head head;
	if (!memory_read(memory, address, &head, sizeof head) ||
	    (head.type != ZEND_INTERNAL_FUNCTION && head.type != ZEND_USER_FUNCTION &&
	     head.type != ZEND_EVAL_CODE))
		return NULL;
	struct php_function function = {.kind = kind_of(&head)};
	functions->key.count = 0;
	extend_key(functions, sizeof function);
	if (!add_name(functions, memory, &head))
		return NULL;
	extend_key(functions, 1);
	function.path_at = (uint16_t)(functions->key.count - sizeof function);
	if (head.type == ZEND_INTERNAL_FUNCTION || function.kind == PHP_TRAMPOLINE)
		add_text(functions, "<built-in>");
	else if (!add_code(functions, &function, layout, memory, address))
		return NULL;

	memcpy(functions->key.items, &function, sizeof function);
	uint32_t known = interner_count(&functions->distinct);
	uint32_t id =
		interner_add(&functions->distinct, functions->key.items, functions->key.count);
	functions->bytes += id > known ? functions->key.count + ENTRY_BYTES : 0;
	return interner_get(&functions->distinct, id)->bytes;
}

uint64_t *php_function_memo(struct php_functions *functions, const struct php_function *function,
			    int line)
{
	const uint64_t key[] = {(uintptr_t)function, (uint64_t)line};
	uint32_t id = interner_add(&functions->lines, key, sizeof key);
	if (id > functions->memos.count) {
		array_push(&functions->memos, xcalloc(1, sizeof(uint64_t)));
		functions->bytes += ENTRY_BYTES;
	}
	return functions->memos.items[id - 1];
}
