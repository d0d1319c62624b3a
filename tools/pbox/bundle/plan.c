// SPDX-License-Identifier: GPL-2.0
/*
 * The tasks that a run was meant to have.  A bundle keeps the file's own bytes and verify reads
 * them again, so a plan that is accepted must give the same names for as long as the format lasts.
 */
#include <iconv.h>
#include <inttypes.h>
#include <string.h>

#include "bundle/bundle.h"
#include "session/alloc.h"
#include "text.h"

#define NO_BREAK_SPACE	"\xc2\xa0"

struct piece {
	const char *data;
	size_t len;
};

static bool take_prefix(struct piece *piece, const char *prefix)
{
	size_t len = strlen(prefix);

	if (piece->len < len || memcmp(piece->data, prefix, len) != 0)
		return false;
	piece->data += len;
	piece->len -= len;
	return true;
}

static bool take_suffix(struct piece *piece, const char *suffix)
{
	size_t len = strlen(suffix);

	if (piece->len < len || memcmp(piece->data + piece->len - len, suffix, len) != 0)
		return false;
	piece->len -= len;
	return true;
}

static bool starts(struct piece piece, const char *prefix)
{
	return take_prefix(&piece, prefix);
}

/* A mark begins each of the files that were joined into one. */
static struct piece trimmed(struct piece piece)
{
	static const char *const blanks[] = {
		" ", "\t", "\r", "\n", NO_BREAK_SPACE, PB_UTF8_MARK
	};
	size_t before;

	do {
		before = piece.len;
		for (size_t i = 0; i < ARRAY_SIZE(blanks); i++) {
			take_prefix(&piece, blanks[i]);
			take_suffix(&piece, blanks[i]);
		}
	} while (piece.len < before);
	return piece;
}

static struct piece take_line(struct piece *rest)
{
	struct piece line = { rest->data, 0 };

	while (line.len < rest->len && line.data[line.len] != '\n' && line.data[line.len] != '\r')
		line.len++;
	rest->data += line.len;
	rest->len -= line.len;
	take_prefix(rest, "\r");
	take_prefix(rest, "\n");
	return trimmed(line);
}

static int add_name(json_t *names, struct piece name, size_t line, struct pb_error *err)
{
	const json_t *earlier = json_object_getn(names, name.data, name.len);

	if (!name.len || name.len > BUNDLE_MAX_NAME)
		return pb_fail(err, EBADMSG, "a task's name has 1 to %d bytes", BUNDLE_MAX_NAME);
	if (memchr(name.data, '\0', name.len) || !pb_utf8_valid(name.data, name.len))
		return pb_fail(err, EBADMSG, "it is not UTF-8 text; save the file as that");
	if (earlier)
		return pb_fail(err, EBADMSG, "'%.*s' is at %lld too; name each task once",
			       (int)name.len, name.data, json_integer_value(earlier));
	if (json_object_size(names) == BUNDLE_MAX_TASKS)
		return pb_fail(err, EBADMSG, "more than %d tasks", BUNDLE_MAX_TASKS);
	if (json_object_setn_new(names, name.data, name.len, json_integer((json_int_t)line)))
		return pb_fail(err, ENOMEM, "out of memory");
	return 0;
}

static int add_value(json_t *names, const json_t *value, size_t line, struct pb_error *err)
{
	char number[24];

	if (json_is_object(value))
		value = json_object_get(value, "task") ?: json_object_get(value, "id");
	if (json_is_string(value))
		return add_name(names, (struct piece){ json_string_value(value),
						       json_string_length(value) }, line, err);
	if (jcs_count(value) < 0)
		return pb_fail(err, EBADMSG, "it needs a \"task\" or an \"id\", %s",
			       "as a string or a whole number");
	snprintf(number, sizeof(number), "%" PRId64, jcs_count(value));
	return add_name(names, (struct piece){ number, strlen(number) }, line, err);
}

/* Spreadsheets and jq put quotes around a name. */
static int add_line(json_t *names, struct piece line, size_t number, struct pb_error *err)
{
	__autojson json_t *value = NULL;

	if (starts(line, "{") || starts(line, "\""))
		return jcs_parse(line.data, line.len, &value, err) ?:
		       add_value(names, value, number, err);
	return add_name(names, line, number, err);
}

/* A name may start with "#", as that of a ticket does. */
static bool is_remark(struct piece line)
{
	return starts(line, "# ") || (line.len == 1 && starts(line, "#")) || starts(line, "// ") ||
	       starts(line, "```");
}

static int add_lines(json_t *names, struct piece rest, struct pb_error *err)
{
	bool objects = false;

	for (size_t number = 1; rest.len; number++) {
		struct piece line = take_line(&rest);

		if (!line.len || is_remark(line))
			continue;
		if (json_object_size(names) && objects != starts(line, "{"))
			return pb_fail(err, EBADMSG, "line %zu: %s", number,
				       "give a name on every line, or a JSON object on every line");
		objects = starts(line, "{");
		if (add_line(names, line, number, err))
			return pb_context(err, "line %zu", number);
	}
	return 0;
}

static int add_items(json_t *names, struct piece text, struct pb_error *err)
{
	__autojson json_t *array = NULL;
	int ret = jcs_parse(text.data, text.len, &array, err);

	for (size_t i = 0; !ret && i < json_array_size(array); i++)
		if (add_value(names, json_array_get(array, i), i + 1, err))
			return pb_context(err, "item %zu", i + 1);
	return ret;
}

/* As opposed to a name such as "[easy] sort". */
static bool is_array(struct piece text)
{
	if (!take_prefix(&text, "[") || !take_suffix(&text, "]"))
		return false;
	text = trimmed(text);
	return !text.len || starts(text, "{") || starts(text, "\"") ||
	       (*text.data >= '0' && *text.data <= '9');
}

/* What Windows PowerShell writes.  Returns the new text, to be freed, or NULL. */
static char *from_utf16(struct piece *text)
{
	size_t size = 2 * text->len, room = size;
	char *utf8 = must(malloc(size)), *out = utf8;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool done = (intptr_t)converter != -1;

	if (done) {
		done = !iconv(converter, (char **)&text->data, &text->len, &out, &room);
		iconv_close(converter);
	}
	if (!done) {
		free(utf8);
		return NULL;
	}
	*text = (struct piece){ utf8, size - room };
	return utf8;
}

int bundle_parse_plan(const char *data, size_t len, json_t **names, struct pb_error *err)
{
	struct piece text = { data, len };
	__autofree char *converted = NULL;
	int ret;

	*names = must(json_object());
	if (starts(text, "\xff\xfe") || starts(text, "\xfe\xff")) {
		converted = from_utf16(&text);
		if (!converted)
			return pb_fail(err, EBADMSG, "cannot read it as UTF-16; save it as UTF-8");
	}
	ret = is_array(trimmed(text)) ? add_items(*names, trimmed(text), err) :
					add_lines(*names, text, err);
	if (!ret && !json_object_size(*names))
		return pb_fail(err, EBADMSG, "it names no task");
	return ret;
}
