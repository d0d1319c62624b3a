/* SPDX-License-Identifier: GPL-2.0 */
/* One line of a Harness's, checked.  Documentation/notes.rst has the form. */
#ifndef PBOX_TELEMETRY_NOTE_H
#define PBOX_TELEMETRY_NOTE_H

#include <jansson.h>
#include <stdbool.h>

#include "error.h"

#define NOTE_LINE_MAX	(16 << 20)
/* Bytes of a task's name, and of its outcome. */
#define NOTE_NAME_MAX	256

enum note_kind {
	NOTE_INPUT,
	NOTE_TOOL_CALL,
	NOTE_TOOL_RESULT,
	NOTE_REASONING,
	NOTE_OUTPUT,
	NOTE_SEED,
	NOTE_TOKENS,
	NOTE_FORWARD_PASSES,
	NOTE_TASK_BEGIN,
	NOTE_TASK_END,
	NOTE_SCORE,
	NOTE_INFO,
	NOTE_KIND_COUNT
};

/**
 * struct note - a line that may be recorded
 * @kind: its "type"
 * @task: the name of its task, or NULL
 * @data: its other fields, with every number a real
 * @exact: an event can hold @data with nothing rounded or too deep
 * @exact_score: likewise for its "score" alone
 */
struct note {
	enum note_kind kind;
	char *task;
	json_t *data;
	bool exact;
	bool exact_score;
};

/* The kinds of token that are counted; then NULL. */
extern const char *const note_token_kinds[];

/* @note starts zeroed, and needs note_free() whatever the result. */
int note_parse(const char *line, size_t len, struct note *note, struct pb_error *err);
void note_free(struct note *note);
const char *note_kind_name(enum note_kind kind);

#endif /* PBOX_TELEMETRY_NOTE_H */
