/* SPDX-License-Identifier: GPL-2.0 */
/* What the two halves behind redact.h share. */
#ifndef PBOX_PARSE_REDACTOR_H
#define PBOX_PARSE_REDACTOR_H

#include "credential.h"
#include "redact.h"

enum body_state {
	BODY_START, BODY_OPAQUE,
	FORM_NAME, FORM_VALUE, FORM_CREDENTIAL,
	JSON_BETWEEN, JSON_AFTER_NAME, JSON_AFTER_COLON, JSON_TEXT, JSON_CREDENTIAL,
};

/**
 * struct body - where the redactor stands in a body; it starts zeroed
 * @state: what the next byte belongs to
 * @escaped: it follows a backslash in a JSON string
 * @name: the start of the form's name or the JSON string that is being read
 * @name_len: its whole length
 * @hidden: bytes of credentials so far
 */
struct body {
	enum body_state state;
	bool escaped;
	char name[CREDENTIAL_NAME_MAX];
	size_t name_len, hidden;
};

/**
 * struct redactor - one exchange
 * @secrets: for their placeholders
 * @values: the credentials seen
 * @scrubber: of those
 * @known: the same, each with a NUL after it
 * @known_count: how many
 * @form: the body's type is that of a form
 * @body: the one that is being read
 * @credential: as much as has come of the one that is being read
 * @out: what was last returned
 */
struct redactor {
	const struct secrets *secrets;
	struct scrub_set *values;
	struct scrubber *scrubber;
	struct bytes known;
	size_t known_count;
	bool form;
	struct body body;
	struct bytes credential, out;
};

/* Appends @text with a mark for all that is no placeholder, and remembers what that was. */
void redactor_hide(struct redactor *redactor, struct span text, struct bytes *out);
/* The same for a value of a query or a form. */
void redactor_hide_encoded(struct redactor *redactor, struct span text, struct bytes *out);
void redactor_remember(struct redactor *redactor, struct span text);

#endif /* PBOX_PARSE_REDACTOR_H */
