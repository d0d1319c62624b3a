// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "session/alloc.h"
#include "session/fields.h"
#include "text.h"

static json_t *rest_of(struct fields *fields)
{
	fields->rest = fields->rest ?: must(json_object());
	return fields->rest;
}

static void set_in_rest(struct fields *fields, const struct jcs_member *member)
{
	json_t *value = json_incref((json_t *)member->value);

	if (!value)
		value = member->text ? json_string(member->text) : json_integer(member->integer);
	xjson_set(rest_of(fields), member->key, value);
}

static void add(struct fields *fields, struct jcs_member member)
{
	if (fields->count < ARRAY_SIZE(fields->members))
		fields->members[fields->count++] = member;
	else
		set_in_rest(fields, &member);
}

void fields_integer(struct fields *fields, const char *key, long long integer)
{
	add(fields, (struct jcs_member){ key, .integer = integer });
}

void fields_flag(struct fields *fields, const char *key)
{
	add(fields, (struct jcs_member){ key, .value = json_true() });
}

void fields_string(struct fields *fields, const char *key, const char *text)
{
	if (pb_utf8_valid(text, strlen(text)))
		add(fields, (struct jcs_member){ key, .text = text });
	else
		must(evidence_with_string(rest_of(fields), key, text));
}

void fields_strings(struct fields *fields, const char *key, char *const *list)
{
	must(evidence_with_strings(rest_of(fields), key, list));
}

json_t *fields_to_json(struct fields *fields)
{
	json_t *all = rest_of(fields);

	for (size_t i = 0; i < fields->count; i++)
		set_in_rest(fields, &fields->members[i]);
	*fields = (struct fields){};
	return all;
}
