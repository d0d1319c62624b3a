// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "evidence/key_uri.h"
#include "session/alloc.h"

#define PIN_SOURCE		"pin-source="
#define FILE_SCHEME		"file:"
#define PERSISTENT_FIRST	0x81000000
#define PERSISTENT_LAST		0x81ffffff

/* A part of a URI. */
struct span {
	const char *text;
	size_t len;
};

static const char *const path_names[] = {
	"token=", "manufacturer=", "serial=", "model=", "library-manufacturer=",
	"library-description=", "library-version=", "slot-description=", "slot-manufacturer=",
	"slot-id=", "object=", "type=", "id=", PIN_SOURCE, NULL
};

static const char *const query_names[] = { "module-name=", "module-path=", PIN_SOURCE, NULL };

int key_uri_check_pin(const char *uri, struct pb_error *err)
{
	if (strcasestr(uri, "pin-value="))
		return pb_fail_usage(err, "pin-value shows the PIN to others; %s",
				     "give ?pin-source=FILE, or nothing to be asked for it");
	return 0;
}

static bool skip(struct span *span, const char *prefix)
{
	size_t len = strlen(prefix);

	if (span->len < len || strncmp(span->text, prefix, len) != 0)
		return false;
	span->text += len;
	span->len -= len;
	return true;
}

/* An attribute that nobody reads could be a PIN, and would be kept in config.json. */
static int scan(const char *uri, struct span *source, struct pb_error *err)
{
	const char *at = uri + strlen(PKCS11_SCHEME);
	bool in_query = false;

	*source = (struct span){};
	for (int count = 1; *at; count++) {
		struct span part = { at, strcspn(at, in_query ? "&;" : ";?") };
		const char *const *name = in_query ? query_names : path_names;

		at += part.len;
		while (*name && !skip(&part, *name))
			name++;
		if (!*name && part.len)
			return pb_fail_usage(err, "attribute %d of the URI is unknown; %s", count,
					     "give pkcs11:token=LABEL;object=LABEL?pin-source=FILE");
		if (*name && !strcmp(*name, PIN_SOURCE)) {
			if (source->text)
				return pb_fail_usage(err, "the URI has pin-source twice; keep one");
			*source = part;
		}
		if (in_query && *at == ';')
			return pb_fail_usage(err, "after the URI's '?', join attributes by '&'");
		in_query |= *at == '?';
		at += !!*at;
	}
	if (skip(source, FILE_SCHEME) && source->len > 2 && !strncmp(source->text, "///", 3))
		skip(source, "//");
	return 0;
}

/* NULL if it is malformed, or has a NUL. */
static char *percent_decode(struct span span)
{
	char *text = must(calloc(1, span.len + 1)), *end = text;

	for (const char *at = span.text; at < span.text + span.len; at++, end++) {
		*end = *at;
		if (*at != '%')
			continue;
		*end = '\0';
		if (isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]))
			*end = (char)strtoul((char[]){ at[1], at[2], '\0' }, NULL, 16);
		if (!*end) {
			free(text);
			return NULL;
		}
		at += 2;
	}
	return text;
}

int pkcs11_uri_parse(const char *uri, char **pin_file, struct pb_error *err)
{
	struct span source;

	*pin_file = NULL;
	if (strlen(uri) > KEY_URI_MAX)
		return pb_fail_usage(err, "the URI is over %d bytes long", KEY_URI_MAX);
	if (key_uri_check_pin(uri, err) || scan(uri, &source, err))
		return -err->code;
	if (!source.text)
		return 0;
	if (source.len && *source.text != '|')
		*pin_file = percent_decode(source);
	return *pin_file ? 0 : pb_fail_usage(err, "pin-source must be the path of a file");
}

char *pkcs11_uri_from(const char *uri, const char *folder)
{
	char *encoded __autofree = must(calloc(strlen(folder) + 1, 3));
	struct pb_error ignored;
	struct span source;
	char *end = encoded;

	if (!*folder || scan(uri, &source, &ignored) || !source.text || *source.text == '/' ||
	    !strncasecmp(source.text, "%2f", 3))
		return xstrdup(uri);
	for (const char *at = folder; *at; at++) {
		if (isalnum((uint8_t)*at) || strchr("/._-", *at))
			*end++ = *at;
		else
			end += snprintf(end, 4, "%%%02x", (uint8_t)*at);
	}
	return xasprintf("%.*s%s/%s", (int)(source.text - uri), uri, encoded, source.text);
}

int tpm_uri_parse(const char *uri, uint32_t *handle, struct pb_error *err)
{
	const char *text = uri + strlen(TPM_SCHEME);
	char *end;
	unsigned long value = strtoul(text, &end, 16);

	if (!isdigit((uint8_t)*text) || *end || value < PERSISTENT_FIRST || value > PERSISTENT_LAST)
		return pb_fail_usage(err, "not a persistent handle; give tpm:%#x to tpm:%#x",
				     PERSISTENT_FIRST, PERSISTENT_LAST);
	*handle = value;
	return 0;
}
