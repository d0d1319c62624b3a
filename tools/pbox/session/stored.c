// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/stored.h"

int stored_write(int dir, const char *name, json_t *doc, struct pb_error *err)
{
	__autofree char *text = must(json_dumps(must(doc), JSON_COMPACT));
	__autofree char *fresh = xasprintf("%s.new", name);

	json_decref(doc);
	if (write_file(dir, fresh, text) || renameat(dir, fresh, dir, name))
		return pb_fail_errno(err, "cannot write %s in the state folder", name);
	return 0;
}

int stored_read(int dir, const char *name, int format, json_t **doc, struct pb_error *err)
{
	__autofree char *text = read_file(dir, name, STORED_SIZE_MAX);
	json_int_t found;

	*doc = NULL;
	if (!text)
		return pb_fail_errno(err, "cannot read %s", name);
	*doc = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
	found = json_integer_value(json_object_get(*doc, "format"));
	if (found >= 1 && found <= format)
		return 0;
	json_decref(*doc);
	*doc = NULL;
	if (found > format)
		return pb_fail(err, EPROTO, "%s has format %lld; use a newer pbox", name, found);
	return pb_fail(err, EBADMSG, "%s is damaged", name);
}

json_t *stored_string(const char *text)
{
	__autofree char *coded = NULL;
	char *end;

	if (!text)
		return json_null();
	coded = must(calloc(strlen(text) + 1, 3));
	for (end = coded; *text; text++) {
		if (*text == '%' || !isascii(*text))
			end += snprintf(end, 4, "%%%02X", (unsigned char)*text);
		else
			*end++ = *text;
	}
	return must(json_string(coded));
}

char *stored_text(const json_t *value)
{
	const char *coded = json_string_value(value);
	char *text, *end;

	if (!coded)
		return NULL;
	text = xstrdup(coded);
	for (end = text; *coded; coded++) {
		if (*coded == '%' && isxdigit(coded[1]) && isxdigit(coded[2])) {
			char digits[] = { coded[1], coded[2], '\0' };

			*end++ = (char)strtoul(digits, NULL, 16);
			coded += 2;
		} else {
			*end++ = *coded;
		}
	}
	*end = '\0';
	return text;
}
