// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <string.h>

#include "evidence/evidence.h"
#include "evidence/guarantees.h"
#include "evidence/jcs.h"

static const char *const names[GUARANTEE_COUNT] = {
	[GUARANTEE_FILES]		= "files",
	[GUARANTEE_CLOCK]		= "clock",
	[GUARANTEE_SENDS]		= "sends",
	[GUARANTEE_GUARD]		= "guard",
	[GUARANTEE_USER_NAMESPACE]	= "user_namespace",
	[GUARANTEE_RECORDING_PROXY]	= "recording_proxy",
	[GUARANTEE_NO_LOST_EVENTS]	= "no_lost_events",
	[GUARANTEE_SUT_INSIDE]		= "sut_inside",
	[GUARANTEE_HARNESS_INSIDE]	= "harness_inside",
	[GUARANTEE_TOOL_SUB_SANDBOX]	= "tool_sub_sandbox",
	[GUARANTEE_KVM]			= "kvm",
	[GUARANTEE_EXCLUSIVE_CORES]	= "exclusive_cores",
};

void guarantee_set(struct guarantees *all, enum guarantee which, bool held, const char *fmt, ...)
{
	va_list args;

	all->of[which].held = held;
	va_start(args, fmt);
	vsnprintf(all->of[which].reason, sizeof(all->of[which].reason), fmt, args);
	va_end(args);
}

const char *guarantee_name(enum guarantee which)
{
	return names[which];
}

json_t *guarantees_to_json(const struct guarantees *all, enum key_kind kind)
{
	json_t *list __autojson = json_object();

	for (int i = 0; i < GUARANTEE_COUNT; i++) {
		const char *reason = all->of[i].reason;
		json_t *entry;

		if (!*reason && !all->of[i].held)
			reason = "nothing in this session provided it";
		entry = json_pack("{s:b, s:o}", "held", all->of[i].held,
				  "reason", evidence_text(reason, strlen(reason)));
		if (json_object_set_new(list, names[i], entry))
			return NULL;
	}
	return json_pack("{s:O, s:s}", "guarantees", list, "key_kind", key_kind_name(kind));
}

int guarantees_from_json(const json_t *doc, struct guarantees *all, enum key_kind *kind,
			 struct pb_error *err)
{
	const char *kind_name = jcs_string(json_object_get(doc, "key_kind"));
	const json_t *list = json_object_get(doc, "guarantees");

	if (!json_is_object(list))
		return pb_fail(err, EBADMSG, "\"guarantees\" is not an object");
	for (int i = 0; i < GUARANTEE_COUNT; i++) {
		const json_t *entry = json_object_get(list, names[i]);
		const char *reason = jcs_string(json_object_get(entry, "reason"));
		const json_t *held = json_object_get(entry, "held");

		if (entry && (!reason || !json_is_boolean(held)))
			return pb_fail(err, EBADMSG, "\"%s\" needs a boolean and a reason",
				       names[i]);
		guarantee_set(all, i, json_is_true(held), "%s", reason ?: "it is not recorded");
	}
	for (*kind = 0; kind_name && *kind < KEY_KIND_COUNT; (*kind)++)
		if (!strcmp(kind_name, key_kind_name(*kind)))
			return 0;
	return pb_fail(err, EBADMSG, "\"key_kind\" is not a kind of key");
}
