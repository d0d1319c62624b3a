// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <string.h>

#include "session/alloc.h"
#include "session/exit.h"

void *must(void *allocation)
{
	if (!allocation) {
		fputs("pbox: out of memory\n", stderr);
		_exit(EXIT_SUPERVISOR);
	}
	return allocation;
}

char *xstrdup(const char *text)
{
	return must(strdup(text));
}

char *xvasprintf(const char *fmt, va_list ap)
{
	char *text;

	return must(vasprintf(&text, fmt, ap) < 0 ? NULL : text);
}

char *xasprintf(const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	text = xvasprintf(fmt, ap);
	va_end(ap);
	return text;
}

void *xgrow(void *array, size_t count, size_t size)
{
	char *grown = must(reallocarray(array, count + 1, size));

	memset(grown + count * size, 0, size);
	return grown;
}

void xjson_set(json_t *object, const char *key, json_t *value)
{
	must(json_object_set_new(object, key, value) ? NULL : object);
}

void xjson_append(json_t *array, json_t *value)
{
	must(json_array_append_new(array, value) ? NULL : array);
}
