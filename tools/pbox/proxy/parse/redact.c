// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "redactor.h"
#include "session/alloc.h"

/* A user's name as long as this is taken for a token. */
#define TOKEN_USER_MIN	20
#define REPEATS_MAX	4
#define REPETITIVE_MAX	32

struct redactor *redactor_new(const struct secrets *secrets)
{
	struct redactor *redactor = xnew(struct redactor);

	redactor->secrets = secrets;
	redactor->values = scrub_set_new();
	redactor->scrubber = scrubber_new(redactor->values, 0);
	return redactor;
}

void redactor_free(struct redactor *redactor)
{
	if (!redactor)
		return;
	scrubber_free(redactor->scrubber);
	scrub_set_free(redactor->values);
	bytes_release(&redactor->known);
	bytes_release(&redactor->credential);
	bytes_release(&redactor->out);
	free(redactor);
}

struct scrubber *redact_scrubber(struct redactor *redactor)
{
	return redactor->scrubber;
}

/* Such a value could be half matched at every byte of an answer, which takes quadratic time. */
static bool is_repetitive(const char *text, size_t len)
{
	size_t repeats = 0;

	for (size_t at = 1; at + SCRUB_VALUE_MIN <= len; at++)
		repeats += !memcmp(text, text + at, SCRUB_VALUE_MIN);
	return repeats > REPEATS_MAX;
}

static bool is_known(const struct bytes *known, const char *text, size_t len)
{
	for (size_t at = 0; at < known->len; at += strlen(known->data + at) + 1)
		if (strlen(known->data + at) == len && !memcmp(known->data + at, text, len))
			return true;
	return false;
}

static void remember_run(struct redactor *redactor, const char *text, size_t len)
{
	char stars[SCRUB_VALUE_MAX];

	if (len > SCRUB_VALUE_MAX)
		len = SCRUB_VALUE_MAX;
	if (len > REPETITIVE_MAX && is_repetitive(text, len))
		len = REPETITIVE_MAX;
	if (len < SCRUB_VALUE_MIN || redactor->known_count == REDACT_VALUES_MAX ||
	    redactor->known.len + len > REDACT_BYTES_MAX || is_known(&redactor->known, text, len))
		return;
	bytes_add(&redactor->known, text, len);
	bytes_add_char(&redactor->known, '\0');
	redactor->known_count++;
	scrub_set_add(redactor->values, text, memset(stars, '*', len), len);
}

/* Each run between placeholders and control characters. */
void redactor_remember(struct redactor *redactor, struct span text)
{
	size_t at = 0, start = 0;

	while (at < text.len) {
		size_t gap = iscntrl((unsigned char)text.data[at]) ? 1 :
			     secrets_placeholder_at(redactor->secrets, text.data + at, text.len - at);

		if (gap) {
			remember_run(redactor, text.data + start, at - start);
			start = at + gap;
		}
		at += gap ?: 1;
	}
	remember_run(redactor, text.data + start, at - start);
}

/* Returns whether @text has a placeholder. */
static bool mark(const struct redactor *redactor, struct span text, struct bytes *out)
{
	bool marked = false, found = false;

	for (size_t at = 0; at < text.len;) {
		size_t len = secrets_placeholder_at(redactor->secrets, text.data + at,
						    text.len - at);

		if (len)
			bytes_add(out, text.data + at, len);
		else if (!marked)
			bytes_add_text(out, REDACT_MARK);
		marked = !len;
		found |= len != 0;
		at += len ?: 1;
	}
	return found;
}

void redactor_hide(struct redactor *redactor, struct span text, struct bytes *out)
{
	redactor_remember(redactor, text);
	mark(redactor, text, out);
}

void redactor_hide_encoded(struct redactor *redactor, struct span text, struct bytes *out)
{
	__autobytes struct bytes plain = {};

	bytes_add_unpercent(&plain, text.data, text.len, true);
	redactor_remember(redactor, bytes_span(&plain));
	redactor_hide(redactor, text, out);
}

static struct span between(const char *start, const char *end)
{
	return (struct span){ start, end - start };
}

/* Returns where the host begins, or @url if there is no user before it. */
static const char *hide_userinfo(struct redactor *redactor, const char *url, struct bytes *out)
{
	const char *user = url + strcspn(url, ":/?#"), *at, *colon;

	if (strncmp(user, "://", 3) != 0)
		return url;
	user += 3;
	at = memrchr(user, '@', strcspn(user, "/?#"));
	if (!at)
		return url;
	bytes_add(out, url, user - url);
	colon = memchr(user, ':', at - user);
	if (colon) {
		if (colon - user >= TOKEN_USER_MIN)
			redactor_remember(redactor, between(user, colon));
		mark(redactor, between(user, colon), out);
		bytes_add_char(out, ':');
	}
	redactor_hide_encoded(redactor, between(colon ? colon + 1 : user, at), out);
	bytes_add_char(out, '@');
	return at + 1;
}

char *redact_url(struct redactor *redactor, const char *url)
{
	struct bytes out = {};
	const char *at = hide_userinfo(redactor, url, &out);
	size_t len = strcspn(at, "?#");

	bytes_add(&out, at, len);
	for (at += len; *at; at += len) {
		const char *equals;

		bytes_add_char(&out, *at++);
		len = strcspn(at, "&#");
		equals = memchr(at, '=', len);
		if (equals && is_credential_name(at, equals - at, IN_QUERY)) {
			bytes_add(&out, at, equals + 1 - at);
			redactor_hide_encoded(redactor, between(equals + 1, at + len), &out);
		} else {
			bytes_add(&out, at, len);
		}
	}
	return bytes_take(&out);
}

/* Beside a placeholder, Basic credentials stay in base64 and show it when decoded. */
static void hide_basic(struct redactor *redactor, const char *encoded, struct bytes *out)
{
	struct span whole = { encoded, strlen(encoded) }, user, password;
	__autobytes struct bytes plain = {};
	__autobytes struct bytes shown = {};
	const char *colon = NULL;
	bool found = false;

	if (!secrets_placeholder_at(redactor->secrets, whole.data, whole.len) &&
	    bytes_add_unbase64(&plain, encoded))
		colon = memchr(plain.data, ':', plain.len);
	if (!colon) {
		redactor_hide(redactor, whole, out);
		return;
	}
	user = between(plain.data, colon);
	password = between(colon + 1, plain.data + plain.len);
	if (password.len && user.len < TOKEN_USER_MIN &&
	    secrets_placeholder_at(redactor->secrets, password.data, password.len))
		bytes_add(&shown, user.data, user.len);
	else
		found = mark(redactor, user, &shown);
	bytes_add_char(&shown, ':');
	found |= mark(redactor, password, &shown);

	redactor_remember(redactor, password);
	if (!password.len || user.len >= TOKEN_USER_MIN)
		redactor_remember(redactor, user);
	if (found)
		bytes_add_base64(out, shown.data, shown.len);
	else
		redactor_hide(redactor, whole, out);
}

static char *hide_value(struct redactor *redactor, const char *value)
{
	size_t scheme = credential_scheme(value);
	struct bytes out = {};

	bytes_add(&out, value, scheme);
	if (!strncasecmp(value, "Basic ", 6))
		hide_basic(redactor, value + scheme, &out);
	else
		redactor_hide(redactor, between(value + scheme, strchr(value, '\0')), &out);
	return bytes_take(&out);
}

static void remember_cookie(struct redactor *redactor, struct span value)
{
	/* There may be many, and the body's credentials are still to come. */
	if (redactor->known_count >= REDACT_VALUES_MAX / 2 ||
	    redactor->known.len + value.len > REDACT_BYTES_MAX / 2)
		return;
	if (value.len >= 2 && value.data[0] == '"' && value.data[value.len - 1] == '"')
		value = (struct span){ value.data + 1, value.len - 2 };
	redactor_remember(redactor, value);
}

/* A name that is followed by nothing but "=" is the padded base64 of a cookie with no name. */
static const char *cookie_value(const char *start, const char *end)
{
	const char *equals = memchr(start, '=', end - start);

	return equals && equals + strspn(equals, "=") < end ? equals + 1 : start;
}

static char *hide_cookies(struct redactor *redactor, const char *at)
{
	struct bytes out = {};

	while (*at) {
		const char *start = at + strspn(at, "; "), *end = strchrnul(start, ';');
		const char *value = cookie_value(start, end);

		bytes_add(&out, at, value - at);
		remember_cookie(redactor, between(value, end));
		mark(redactor, between(value, end), &out);
		at = end;
	}
	return bytes_take(&out);
}

void redact_fields(struct redactor *redactor, struct http_fields *fields)
{
	redactor->form = http_is_type(http_find(fields, "Content-Type"),
				      "application/x-www-form-urlencoded");
	for (size_t i = 0; i < fields->count; i++) {
		struct http_field *field = &fields->at[i];
		char *shown;

		if (!strcasecmp(field->name, "Cookie"))
			shown = hide_cookies(redactor, field->value);
		else if (!strcasecmp(field->name, "Referer"))
			shown = redact_url(redactor, field->value);
		else if (is_credential_name(field->name, strlen(field->name), IN_HEADER))
			shown = hide_value(redactor, field->value);
		else
			continue;
		free(field->value);
		field->value = shown;
	}
}
