// SPDX-License-Identifier: GPL-2.0
/* Taking from the proxy's JSON only what is expected, in a form that the evidence can hold. */
#include <arpa/inet.h>
#include <string.h>

#include "broker/exchange.h"
#include "evidence/jcs.h"
#include "session/alloc.h"

/* So that sums stay within what the evidence can hold. */
#define INTEGER_MAX	(1LL << 40)
#define COUNTS_MAX	16
#define COUNT_NAME_MAX	32

static bool is_count(const json_t *value, json_int_t max)
{
	return json_is_integer(value) && json_integer_value(value) >= 0 &&
	       json_integer_value(value) <= max;
}

static bool are_strings(const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (!json_is_string(json_array_get(list, i)))
			return false;
	}
	return json_is_array(list);
}

static bool are_headers(const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *pair = json_array_get(list, i);

		if (json_array_size(pair) != 2 || !are_strings(pair))
			return false;
	}
	return json_is_array(list);
}

static bool are_counts(json_t *object)
{
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
		if (strlen(json_object_iter_key(at)) > COUNT_NAME_MAX ||
		    !is_count(json_object_iter_value(at), JCS_MAX_INTEGER))
			return false;
	}
	return json_is_object(object) && json_object_size(object) <= COUNTS_MAX;
}

static bool is_of_kind(json_t *value, enum field_kind kind)
{
	switch (kind) {
	case FIELD_STRING:
		return json_is_string(value);
	case FIELD_STRINGS:
		return are_strings(value);
	case FIELD_COUNT:
		return is_count(value, INTEGER_MAX);
	case FIELD_COUNTS:
		return are_counts(value);
	case FIELD_HEADERS:
		return are_headers(value);
	case FIELD_BOOLEAN:
		break;
	}
	return json_is_boolean(value);
}

json_t *fields_pick(const json_t *from, const struct field *wanted)
{
	__autojson json_t *picked = must(json_object());

	for (; wanted->name; wanted++) {
		json_t *value = json_object_get(from, wanted->name);

		if (!value && (wanted->kind & FIELD_OPTIONAL))
			continue;
		if (!is_of_kind(value, wanted->kind & ~FIELD_OPTIONAL))
			return NULL;
		xjson_set(picked, wanted->name, json_incref(value));
	}
	return json_incref(picked);
}

bool is_host_name(const char *name)
{
	return *name && strlen(name) < PBOX_HOST_SIZE &&
	       !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-")];
}

bool fields_to_addr(const json_t *value, struct in6_addr *addr)
{
	const char *text = json_string_value(value) ?: "";

	*addr = (struct in6_addr){ .s6_addr = { [10] = 0xff, 0xff } };
	return inet_pton(AF_INET, text, &addr->s6_addr[12]) == 1 ||
	       inet_pton(AF_INET6, text, addr) == 1;
}

bool fields_to_dest(const json_t *fields, struct pb_dest *dest)
{
	const char *host = json_string_value(json_object_get(fields, "host"));
	json_int_t port = json_integer_value(json_object_get(fields, "port"));
	const json_t *addr = json_object_get(fields, "addr");

	*dest = (struct pb_dest){ .proto = IPPROTO_TCP, .port = port, .prefix = host ? 0 : 128 };
	if (dest->port != port)
		return false;
	if (!host)
		return fields_to_addr(addr, &dest->addr);
	snprintf(dest->host, sizeof(dest->host), "%s", host);
	return is_host_name(host) && !addr;
}
