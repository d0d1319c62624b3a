// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <string.h>

#include "evidence/digest.h"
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
	const struct seal_terms *seal = &all->seal;
	json_t *list __autojson = json_object();
	char hex[2 * P256_PUBLIC_SIZE + 1];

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
	hex_encode(hex, seal->tpm_public, P256_PUBLIC_SIZE);
	return json_pack("{s:O, s:s, s:b, s:s*, s:s*}", "guarantees", list,
			 "key_kind", key_kind_name(kind), "envelope", seal->has_envelope,
			 "key_device", *seal->device ? seal->device : NULL,
			 "tpm_public_key_hex", seal->has_tpm ? hex : NULL);
}

static int read_terms(const json_t *doc, enum key_kind kind, struct seal_terms *seal,
		      struct pb_error *err)
{
	const json_t *envelope = json_object_get(doc, "envelope");
	const json_t *device = json_object_get(doc, "key_device");
	const json_t *tpm = json_object_get(doc, "tpm_public_key_hex");

	*seal = (struct seal_terms){
		.has_envelope = json_is_true(envelope),
		.has_tpm = kind == KEY_TPM,
	};
	if (envelope && !json_is_boolean(envelope))
		return pb_fail(err, EBADMSG, "\"envelope\" is not a boolean");
	if (seal->has_tpm ? !hex_decode(seal->tpm_public, P256_PUBLIC_SIZE, jcs_string(tpm)) : !!tpm)
		return pb_fail(err, EBADMSG, "\"tpm_public_key_hex\" does not fit the kind of key");
	if (device && (!jcs_string(device) || json_string_length(device) >= KEY_DEVICE_SIZE))
		return pb_fail(err, EBADMSG, "\"key_device\" is not a short text");
	snprintf(seal->device, sizeof(seal->device), "%s", jcs_string(device) ?: "");
	return 0;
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
			return read_terms(doc, *kind, &all->seal, err);
	return pb_fail(err, EBADMSG, "\"key_kind\" is not a kind of key");
}
