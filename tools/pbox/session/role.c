// SPDX-License-Identifier: GPL-2.0
#include "evidence/evidence.h"
#include "session/alloc.h"
#include "session/role.h"

const struct role_kind role_kinds[__PBOX_ROLE_COUNT] = {
	[PBOX_ROLE_SUT] = { "the SUT", false, GUARANTEE_SUT_INSIDE },
	[PBOX_ROLE_HARNESS] = { "the Harness", true, GUARANTEE_HARNESS_INSIDE },
	[PBOX_ROLE_TOOL] = { "the tool", false, GUARANTEE_TOOL_SUB_SANDBOX },
};

json_t *with_role(json_t *fields, enum pbox_role_id role)
{
	if (role != PBOX_ROLE_SUT)
		xjson_set(fields, "role", json_string(pb_role_name(role)));
	return fields;
}

void role_add_figures(json_t *resource, enum pbox_role_id role, json_t *figures)
{
	static const char *const wanted[] = {
		"cpu_usec", "memory_peak_bytes", "io_read_bytes", "io_written_bytes",
		"network_received_bytes", "network_sent_bytes",
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (!json_object_get(figures, wanted[i]))
			xjson_set(figures, wanted[i], evidence_unavailable("it was not counted"));
	}
	if (!json_object_get(resource, "roles"))
		xjson_set(resource, "roles", json_object());
	xjson_set(json_object_get(resource, "roles"), pb_role_name(role), figures);
}
