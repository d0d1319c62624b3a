// SPDX-License-Identifier: GPL-2.0
/* The record of the names that a sandbox looks up. */
#include <string.h>

#include "broker/exchange.h"
#include "broker/suspicion.h"
#include "session/alloc.h"

/* Past so many, what is remembered is forgotten, and a name may get a second event. */
#define REMEMBERED_MAX	4096

static void note_probing(struct broker *broker, const char *name, const char *why)
{
	broker->session->probing = true;
	broker->suspicious++;
	session_note(broker->session, "probing",
		     json_pack("{ss,sI,ss,ss}", "kind", "lookup", "count",
			       (json_int_t)broker->suspicious, "name", name, "reason", why));
}

/* Whether @key is new. */
static bool remember(struct broker *broker, const char *key)
{
	if (json_object_get(broker->lookups, key))
		return false;
	if (json_object_size(broker->lookups) >= REMEMBERED_MAX)
		json_object_clear(broker->lookups);
	xjson_set(broker->lookups, key, json_true());
	return true;
}

bool lookups_note(struct broker *broker, struct message *message)
{
	static const struct field wanted[] = {
		{ "name", FIELD_STRING },
		{ "qtype", FIELD_COUNT },
		{ "addr", FIELD_STRING | FIELD_OPTIONAL },
		{}
	};
	__autojson json_t *fields = fields_pick(message->json, wanted);
	const char *name = json_string_value(json_object_get(fields, "name")), *why;
	__autofree char *key = NULL;

	/* One that is no host's has its odd bytes escaped, in four characters each. */
	if (!name || strlen(name) > 4 * (size_t)PBOX_HOST_SIZE)
		return false;
	key = xasprintf("%s %lld", name, json_integer_value(json_object_get(fields, "qtype")));
	if (!remember(broker, key))
		return true;
	session_note(broker->session, "lookup", json_incref(fields));
	why = suspicion_of(name, broker->session->config->suspicious);
	if (why && remember(broker, name))
		note_probing(broker, name, why);
	return true;
}
