// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <string.h>

#include "evidence/jcs.h"
#include "session/alloc.h"
#include "telemetry/note.h"

/* A score lies deepest: in a task of a bundle's list. */
#define INLINE_DEPTH_MAX	(JCS_MAX_DEPTH - 4)

static const char *const names[NOTE_KIND_COUNT] = {
	[NOTE_INPUT]		= "input",
	[NOTE_TOOL_CALL]	= "tool_call",
	[NOTE_TOOL_RESULT]	= "tool_result",
	[NOTE_REASONING]	= "reasoning",
	[NOTE_OUTPUT]		= "output",
	[NOTE_SEED]		= "seed",
	[NOTE_TOKENS]		= "tokens",
	[NOTE_FORWARD_PASSES]	= "forward_passes",
	[NOTE_TASK_BEGIN]	= "task_begin",
	[NOTE_TASK_END]		= "task_end",
	[NOTE_SCORE]		= "score",
	[NOTE_INFO]		= "info",
};

const char *const note_token_kinds[] = {
	"input", "output", "cached", "cache_write", "reasoning", NULL
};

const char *note_kind_name(enum note_kind kind)
{
	return names[kind];
}

static int take_kind(struct note *note, struct pb_error *err)
{
	const char *type = jcs_string(json_object_get(note->data, "type"));

	if (!type)
		return pb_fail(err, EBADMSG, "it is not an object with a \"type\"");
	for (note->kind = 0; note->kind < NOTE_KIND_COUNT; note->kind++) {
		if (!strcmp(type, names[note->kind]))
			return json_object_del(note->data, "type");
	}
	return pb_fail(err, EBADMSG, "'%.32s' is no type of note; give info, or see %s", type,
		       "'pbox note --help'");
}

static bool is_name(const json_t *value)
{
	const char *text = jcs_string(value);

	return text && *text && strlen(text) <= NOTE_NAME_MAX;
}

static int take_task(struct note *note, struct pb_error *err)
{
	const json_t *task = json_object_get(note->data, "task");

	if (jcs_count(task) >= 0)
		note->task = xasprintf("%lld", (long long)jcs_count(task));
	else if (is_name(task))
		note->task = xstrdup(jcs_string(task));
	else if ((task && !json_is_null(task)) || note->kind == NOTE_TASK_BEGIN)
		return pb_fail(err, EBADMSG, "\"task\" must be a name of 1 to %d bytes",
			       NOTE_NAME_MAX);
	json_object_del(note->data, "task");
	return 0;
}

static int check_count(const struct note *note, const char *name, struct pb_error *err)
{
	if (jcs_count(json_object_get(note->data, name)) < 0)
		return pb_fail(err, EBADMSG, "\"%s\" must be a whole number, 0 or more", name);
	return 0;
}

static int check_tokens(const struct note *note, struct pb_error *err)
{
	bool any = false;

	for (const char *const *kind = note_token_kinds; *kind; kind++) {
		if (!json_object_get(note->data, *kind))
			continue;
		if (check_count(note, *kind, err))
			return -err->code;
		any = true;
	}
	return any ? 0 : pb_fail(err, EBADMSG, "it counts no tokens; give \"input\" or \"output\"");
}

static int check_role(const struct note *note, struct pb_error *err)
{
	const json_t *role = json_object_get(note->data, "role");
	const char *name = jcs_string(role) ?: "";

	if (role && strcmp(name, "sut") != 0 && strcmp(name, "harness") != 0)
		return pb_fail(err, EBADMSG, "\"role\" must be sut or harness");
	return 0;
}

static int check_fields(const struct note *note, struct pb_error *err)
{
	const json_t *outcome = json_object_get(note->data, "outcome");

	switch (note->kind) {
	case NOTE_TOKENS:
		return check_tokens(note, err) ?: check_role(note, err);
	case NOTE_FORWARD_PASSES:
		return check_count(note, "count", err) ?: check_role(note, err);
	case NOTE_SEED:
	case NOTE_SCORE:
		if (!json_object_get(note->data, names[note->kind]))
			return pb_fail(err, EBADMSG, "it has no \"%s\"", names[note->kind]);
		return 0;
	case NOTE_TASK_END:
		if (outcome && !is_name(outcome))
			return pb_fail(err, EBADMSG, "\"outcome\" must be a text of 1 to %d bytes",
				       NOTE_NAME_MAX);
		return 0;
	default:
		return 0;
	}
}

static bool is_exact(json_t *value, unsigned int depth)
{
	if (depth > INLINE_DEPTH_MAX || fabs(json_real_value(value)) > JCS_MAX_INTEGER)
		return false;
	for (size_t i = 0; i < json_array_size(value); i++) {
		if (!is_exact(json_array_get(value, i), depth + 1))
			return false;
	}
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
		if (!is_exact(json_object_iter_value(at), depth + 1))
			return false;
	}
	return true;
}

int note_parse(const char *line, size_t len, struct note *note, struct pb_error *err)
{
	int ret = jcs_parse(line, len, &note->data, err) ?: take_kind(note, err) ?:
		  take_task(note, err) ?: check_fields(note, err);

	note->exact = !ret && is_exact(note->data, 1);
	note->exact_score = !ret && is_exact(json_object_get(note->data, "score"), 2);
	return ret;
}

void note_free(struct note *note)
{
	free(note->task);
	json_decref(note->data);
}
