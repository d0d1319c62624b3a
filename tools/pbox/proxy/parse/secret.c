// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "http.h"
#include "secret.h"
#include "session/alloc.h"

#define PART_MIN	16
#define PORT_HTTPS	443

struct entry {
	char *name, *placeholder;
	char *value;		/* NULL in a replay */
	size_t len;
	struct pb_dest dest;
};

/* Bit N of a set of secrets, and of a scrubber's groups, stands for at[N]. */
struct secrets {
	struct entry *at;
	size_t count;
	struct scrub_set *values;
	bool have_values;
};

struct secrets *secrets_new(void)
{
	struct secrets *secrets = xnew(struct secrets);

	secrets->values = scrub_set_new();
	return secrets;
}

void secrets_free(struct secrets *secrets)
{
	if (!secrets)
		return;
	for (size_t i = 0; i < secrets->count; i++) {
		free(secrets->at[i].name);
		free(secrets->at[i].placeholder);
		free(secrets->at[i].value);
	}
	free(secrets->at);
	scrub_set_free(secrets->values);
	free(secrets);
}

/*
 * The parts do not overlap, and none is ever extended.  If they slid along the value, a sandbox
 * that knew its public prefix could have guesses echoed, and learn a byte from each that changed.
 */
static void add_parts(struct scrub_set *set, const struct entry *entry, uint64_t group)
{
	const char *dot = strrchr(entry->value, '.');
	size_t start = 0, len, count;

	/* A JSON web token shares all but its signature with others from the same host. */
	if (dot && !strncmp(entry->value, "eyJ", 3))
		start = dot + 1 - entry->value;
	len = entry->len - start;
	count = len / PART_MIN;
	for (size_t i = 0; i < count; i++) {
		size_t from = start + len * i / count, to = start + len * (i + 1) / count;

		if (to - from < entry->len)
			scrub_set_add_part(set, entry->value + from, entry->placeholder + from,
					   to - from, group);
	}
}

static bool all_are(int (*is)(int), const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (!is((unsigned char)text[i]))
			return false;
	return true;
}

int secrets_add(struct secrets *secrets, const char *name, const char *placeholder,
		const char *dest, const void *value, size_t len, struct pb_error *err)
{
	struct entry entry = { .len = placeholder ? strlen(placeholder) : 0 };

	if (!name || !placeholder || !dest)
		return pb_fail(err, EINVAL, "a secret lacks its name, placeholder or host");
	if (secrets->count == SECRETS_MAX)
		return pb_fail(err, E2BIG, "more than %d secrets", SECRETS_MAX);
	if (entry.len < SCRUB_VALUE_MIN || entry.len > SCRUB_VALUE_MAX ||
	    !all_are(isalnum, placeholder, entry.len))
		return pb_fail(err, EINVAL, "the placeholder of %s is not %d to %d %s", name,
			       SCRUB_VALUE_MIN, SCRUB_VALUE_MAX, "letters and digits");
	if (len && (len != entry.len || !all_are(isprint, value, len)))
		return pb_fail(err, EINVAL, "the value of %s is not %zu printable ASCII bytes",
			       name, entry.len);
	if (!http_parse_authority(dest, strlen(dest), &entry.dest))
		return pb_fail(err, EINVAL, "the secret %s is not for one HOST[:PORT]", name);

	entry.name = xstrdup(name);
	entry.placeholder = xstrdup(placeholder);
	if (len) {
		entry.value = must(strndup(value, len));
		scrub_set_add(secrets->values, value, placeholder, len);
		add_parts(secrets->values, &entry, 1ULL << secrets->count);
		secrets->have_values = true;
	}
	secrets->at = xgrow(secrets->at, secrets->count, sizeof(entry));
	secrets->at[secrets->count++] = entry;
	return 0;
}

bool secrets_have_values(const struct secrets *secrets)
{
	return secrets->have_values;
}

static bool same_host(const struct pb_dest *a, const struct pb_dest *b)
{
	if (*a->host || *b->host)
		return !strcasecmp(a->host, b->host);
	return IN6_ARE_ADDR_EQUAL(&a->addr, &b->addr);
}

struct scrubber *secrets_scrubber(const struct secrets *secrets, const struct pb_dest *from)
{
	uint64_t groups = 0;

	for (size_t i = 0; from && i < secrets->count; i++)
		if (same_host(&secrets->at[i].dest, from))
			groups |= 1ULL << i;
	return scrubber_new(secrets->values, groups);
}

/* A scrubbed URL has some of its placeholder percent-encoded, and a client may follow it. */
static size_t measure_placeholder(const struct entry *entry, const char *text, size_t len)
{
	size_t at = 0;

	for (const char *c = entry->placeholder; *c; c++) {
		if (at < len && text[at] == *c)
			at++;
		else if (at < len && text[at] == '%' && percent_value(text + at, len - at) == *c)
			at += 3;
		else
			return 0;
	}
	return at;
}

/* The length of the longest placeholder of @among at @text, or 0. */
static size_t find(const struct secrets *secrets, uint64_t among, const char *text, size_t len,
		   size_t *index)
{
	size_t best = 0;

	for (size_t i = 0; i < secrets->count; i++) {
		size_t found = among >> i & 1 ? measure_placeholder(&secrets->at[i], text, len) : 0;

		if (found > best) {
			best = found;
			*index = i;
		}
	}
	return best;
}

size_t secrets_placeholder_at(const struct secrets *secrets, const char *text, size_t len)
{
	size_t index;

	return find(secrets, UINT64_MAX, text, len, &index);
}

/* Appends @text with values in it, and returns the set of those. */
static uint64_t swap_text(const struct secrets *secrets, uint64_t allowed, struct span text,
			  bool in_url, struct bytes *out)
{
	size_t at = 0, copied = 0, index = 0;
	uint64_t swapped = 0;

	while (at < text.len) {
		size_t len = find(secrets, allowed, text.data + at, text.len - at, &index);
		const struct entry *entry = &secrets->at[index];

		if (len)
			swapped |= 1ULL << index;
		if (len && entry->value) {
			bytes_add(out, text.data + copied, at - copied);
			/* Some APIs want a token's ":" in a path as it is. */
			if (in_url)
				bytes_add_percent(out, entry->value, entry->len, "-._~:@");
			else
				bytes_add(out, entry->value, entry->len);
			copied = at + len;
		}
		at += len ?: 1;
	}
	bytes_add(out, text.data + copied, text.len - copied);
	return swapped;
}

static uint64_t swap_string(const struct secrets *secrets, uint64_t allowed, char **text,
			    bool in_url)
{
	__autobytes struct bytes out = {};
	uint64_t swapped = swap_text(secrets, allowed, (struct span){ *text, strlen(*text) },
				     in_url, &out);

	if (swapped) {
		free(*text);
		*text = bytes_take(&out);
	}
	return swapped;
}

static uint64_t swap_basic(const struct secrets *secrets, uint64_t allowed, char **value)
{
	__autobytes struct bytes plain = {};
	__autobytes struct bytes real = {};
	__autobytes struct bytes out = {};
	const char *encoded;
	uint64_t swapped;

	if (strncasecmp(*value, "Basic ", 6) != 0)
		return 0;
	encoded = *value + 6 + strspn(*value + 6, " ");
	if (!bytes_add_unbase64(&plain, encoded))
		return 0;
	swapped = swap_text(secrets, allowed, bytes_span(&plain), false, &real);
	if (swapped && secrets->have_values) {
		bytes_add(&out, *value, encoded - *value);
		bytes_add_base64(&out, real.data, real.len);
		free(*value);
		*value = bytes_take(&out);
	}
	return swapped;
}

/* The sandbox chooses whether to speak TLS, and who writes HOST:443 expects it. */
static bool may_go(const struct pb_dest *dest, const struct pb_dest *to, bool tls)
{
	if (!same_host(dest, to) || (dest->port && dest->port != to->port))
		return false;
	return tls || (dest->port && dest->port != PORT_HTTPS);
}

json_t *secrets_swap(const struct secrets *secrets, const struct pb_dest *to, bool tls,
		     char **target, struct http_fields *fields)
{
	json_t *names = must(json_array());
	uint64_t allowed = 0, swapped;

	for (size_t i = 0; i < secrets->count; i++)
		if (may_go(&secrets->at[i].dest, to, tls))
			allowed |= 1ULL << i;
	if (!allowed)
		return names;

	swapped = swap_string(secrets, allowed, target, true);
	for (size_t i = 0; i < fields->count; i++) {
		char **value = &fields->at[i].value;

		if (strcasecmp(fields->at[i].name, "Host") != 0)
			swapped |= swap_string(secrets, allowed, value, false) ?:
				   swap_basic(secrets, allowed, value);
	}
	for (size_t i = 0; i < secrets->count; i++)
		if (swapped >> i & 1)
			xjson_append(names, http_text_to_json(secrets->at[i].name));
	return names;
}
