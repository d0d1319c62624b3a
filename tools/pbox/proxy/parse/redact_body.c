// SPDX-License-Identifier: GPL-2.0
/* Only names and strings are told apart, so no depth or length takes memory, and none is invalid. */
#include <ctype.h>
#include <string.h>

#include "redactor.h"
#include "session/alloc.h"

static void add_to_name(struct body *body, char c)
{
	if (body->name_len < sizeof(body->name))
		body->name[body->name_len] = c;
	body->name_len++;
}

static bool names_credential(const struct body *body)
{
	return is_credential_name(body->name, body->name_len, IN_BODY);
}

static void hide_json(struct redactor *redactor, struct span text)
{
	__autobytes struct bytes quoted = {};
	__autojson json_t *plain = NULL;

	if (memchr(text.data, '\\', text.len)) {
		bytes_add_char(&quoted, '"');
		bytes_add(&quoted, text.data, text.len);
		bytes_add_char(&quoted, '"');
		plain = json_loadb(quoted.data, quoted.len, JSON_DECODE_ANY, NULL);
	}
	if (json_is_string(plain))
		redactor_remember(redactor, (struct span){ json_string_value(plain),
							   json_string_length(plain) });
	redactor_hide(redactor, text, &redactor->out);
}

static void end_credential(struct redactor *redactor, enum body_state state)
{
	struct span text = bytes_span(&redactor->credential);

	if (state == JSON_CREDENTIAL)
		hide_json(redactor, text);
	else
		redactor_hide_encoded(redactor, text, &redactor->out);
	redactor->credential.len = 0;
}

static bool ends_string(struct body *body, char c)
{
	bool escaped = body->escaped;

	body->escaped = !escaped && c == '\\';
	return !escaped && c == '"';
}

static enum body_state step_json(struct body *body, char c)
{
	if (body->state == JSON_TEXT || body->state == JSON_CREDENTIAL) {
		if (ends_string(body, c))
			return body->state == JSON_TEXT ? JSON_AFTER_NAME : JSON_BETWEEN;
		add_to_name(body, c);
		return body->state;
	}
	if (c == '"') {
		body->name_len = 0;
		return body->state == JSON_AFTER_COLON ? JSON_CREDENTIAL : JSON_TEXT;
	}
	if (c == ':' && body->state == JSON_AFTER_NAME && names_credential(body))
		return JSON_AFTER_COLON;
	return isspace((unsigned char)c) ? body->state : JSON_BETWEEN;
}

static enum body_state step_form(struct body *body, char c)
{
	if (c == '&') {
		body->name_len = 0;
		return FORM_NAME;
	}
	if (body->state != FORM_NAME)
		return body->state;
	if (c == '=')
		return names_credential(body) ? FORM_CREDENTIAL : FORM_VALUE;
	add_to_name(body, c);
	return FORM_NAME;
}

/* curl calls whatever it posts a form, so the first byte counts for more than the type. */
static enum body_state step(struct redactor *redactor, char c)
{
	struct body *body = &redactor->body;

	if (body->state == BODY_START) {
		if (isspace((unsigned char)c))
			return BODY_START;
		if (c == '{' || c == '[')
			return JSON_BETWEEN;
		if (!redactor->form)
			return BODY_OPAQUE;
		body->state = FORM_NAME;
	}
	return body->state >= JSON_BETWEEN ? step_json(body, c) : step_form(body, c);
}

static bool is_credential(enum body_state state)
{
	return state == FORM_CREDENTIAL || state == JSON_CREDENTIAL;
}

struct span redact_body(struct redactor *redactor, const void *data, size_t len)
{
	struct body *body = &redactor->body;
	const char *text = len ? data : "";
	size_t copied = 0;

	redactor->out.len = 0;
	for (size_t at = 0; at < len && body->state != BODY_OPAQUE; at++) {
		enum body_state before = body->state;

		body->state = step(redactor, text[at]);
		if (!is_credential(before))
			continue;
		bytes_add(&redactor->out, text + copied, at - copied);
		copied = at;
		if (body->state == before && body->hidden == REDACT_BODY_MAX)
			body->state = BODY_OPAQUE;
		if (body->state != before) {
			end_credential(redactor, before);
			continue;
		}
		bytes_add_char(&redactor->credential, text[at]);
		body->hidden++;
		copied++;
	}
	if (!redactor->out.len)
		return (struct span){ text + copied, len - copied };
	bytes_add(&redactor->out, text + copied, len - copied);
	return bytes_span(&redactor->out);
}

struct span redact_body_end(struct redactor *redactor)
{
	redactor->out.len = 0;
	if (is_credential(redactor->body.state))
		end_credential(redactor, redactor->body.state);
	redactor->body = (struct body){};
	return bytes_span(&redactor->out);
}
