// SPDX-License-Identifier: GPL-2.0
/* One stream, body or file of a record, as it was. */
#include <string.h>

#include "replay/body.h"
#include "replay/field.h"
#include "replay/show.h"
#include "session/alloc.h"
#include "text.h"
#include "units.h"

#define CHUNK_SIZE	(64 << 10)

/*
 * An event of the type @begins shows that the thing exists, and its field @key is the number or
 * path.  The bytes are in that event if it is @own, and in those of the type @pieces whose @field
 * is @value.
 */
static const struct kind {
	const char *name, *begins, *key;
	bool own;
	const char *pieces, *field, *value;
} kinds[] = {
	{ "stdin", "command", "command", false, "input", "stream", "stdin" },
	{ "stdout", "command", "command", false, "output", "stream", "stdout" },
	{ "stderr", "command", "command", false, "output", "stream", "stderr" },
	{ "request", "request", "request", true, "traffic", "direction", "up" },
	{ "response", "request", "request", false, "traffic", "direction", "down" },
	{ "hold", "hold", "id", true, NULL, NULL, NULL },
	{ "copy", "copy", "copy", false, "copy_data", "type", "copy_data" },
	{ "file", "change", "path", true, NULL, NULL, NULL },
};

struct wanted {
	const struct transcript *transcript;
	const struct kind *kind;
	const char *what, *path;
	uint64_t number;
	bool found;
	char chunk[CHUNK_SIZE];
};

static int parse(struct wanted *wanted, struct pb_error *err)
{
	size_t len = strcspn(wanted->what, ":");
	const char *rest = wanted->what + len + 1;

	for (size_t i = 0; wanted->what[len] && i < ARRAY_SIZE(kinds); i++) {
		if (strncmp(kinds[i].name, wanted->what, len) != 0 || kinds[i].name[len])
			continue;
		wanted->kind = &kinds[i];
		wanted->path = strcmp(kinds[i].key, "path") ? NULL : rest;
		if (wanted->path || !pb_parse_u64(rest, &wanted->number, err))
			return 0;
	}
	return pb_fail_usage(err, "--raw takes file:PATH, or one of %s, a colon and a number",
			     "stdin, stdout, stderr, request, response, hold and copy");
}

static bool is_about(const struct wanted *wanted, const json_t *event)
{
	__autofree char *path = wanted->path ? field_string(event, "path") : NULL;

	if (wanted->path)
		return path && !strcmp(path, wanted->path);
	return field_count(event, wanted->kind->key) == wanted->number;
}

static int put_bytes(struct wanted *wanted, json_t *event, struct pb_error *err)
{
	__autobody struct body body = body_of(wanted->transcript, NULL);
	bool for_eyes = isatty(STDOUT_FILENO);
	ssize_t got = body_enter(&body, event, err);

	while (got >= 0 && (got = body_read(&body, wanted->chunk, CHUNK_SIZE, err)) > 0) {
		if (for_eyes && !pb_text_plain(wanted->chunk, got))
			return pb_fail(err, EILSEQ, "%s has bytes that a terminal may obey; %s",
				       wanted->what, "send --raw to a file or a pipe");
		if (fwrite(wanted->chunk, got, 1, stdout) != 1)
			return pb_fail_errno(err, "cannot write to standard output");
	}
	return (int)got;
}

static int put_event(json_t *event, const struct mark *mark, void *arg, struct pb_error *err)
{
	struct wanted *wanted = arg;
	const struct kind *kind = wanted->kind;
	bool piece = kind->pieces && field_is(event, "type", kind->pieces) &&
		     field_is(event, kind->field, kind->value);

	if ((!piece && !field_is(event, "type", kind->begins)) || !is_about(wanted, event))
		return 0;
	wanted->found = true;
	if (!piece && !kind->own)
		return 0;
	if (!kind->pieces && !has_body(event))
		return pb_fail(err, ENODATA, "the record has no contents for %s", wanted->what);
	return put_bytes(wanted, event, err);
}

int show_raw(const struct transcript *transcript, const char *what, struct pb_error *err)
{
	__autofree struct wanted *wanted = xnew(struct wanted);
	int ret;

	wanted->transcript = transcript;
	wanted->what = what;
	ret = parse(wanted, err) ?: transcript_scan(transcript, put_event, wanted, err);
	if (!ret && !wanted->found)
		return pb_fail(err, ENOENT, "the record has no %s; look without --raw", what);
	return ret;
}
