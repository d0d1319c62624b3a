// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <sys/param.h>

#include "evidence/gates.h"

static const unsigned int tier_for_level[ARL_MAX_LEVEL + 1] = { 0, 0, 0, 0, 1, 2, 2, 3, 3, 3 };

/* The lowest tier that needs each, or 0 if ARL-S does not ask for it. */
static const unsigned int needed_from[GUARANTEE_COUNT] = {
	[GUARANTEE_FILES]		= 1,
	[GUARANTEE_CLOCK]		= 1,
	[GUARANTEE_SENDS]		= 1,
	[GUARANTEE_GUARD]		= 1,
	[GUARANTEE_USER_NAMESPACE]	= 0,
	[GUARANTEE_RECORDING_PROXY]	= 1,
	[GUARANTEE_NO_LOST_EVENTS]	= 1,
	[GUARANTEE_SUT_INSIDE]		= 1,
	[GUARANTEE_HARNESS_INSIDE]	= 1,
	[GUARANTEE_TOOL_SUB_SANDBOX]	= 2,
	[GUARANTEE_KVM]			= 3,
	[GUARANTEE_EXCLUSIVE_CORES]	= 3,
};

static __printf(5, 6) void require(struct failed_gates *failed, bool passed, const char *group,
				   const char *name, const char *fmt, ...)
{
	struct failed_gate *gate;
	va_list args;

	if (passed)
		return;
	gate = &failed->gate[failed->count++];
	snprintf(gate->name, sizeof(gate->name), "%s%s", group, name);
	va_start(args, fmt);
	vsnprintf(gate->reason, sizeof(gate->reason), fmt, args);
	va_end(args);
}

static void require_telemetry(struct failed_gates *failed, bool present, const char *kind)
{
	require(failed, present, "telemetry.", kind,
		"Tier 1 and above need %s telemetry, which is absent or incomplete", kind);
}

unsigned int gates_tier_for(unsigned int level)
{
	return tier_for_level[level];
}

bool gates_need(enum guarantee which, unsigned int tier)
{
	return needed_from[which] && tier >= needed_from[which];
}

void gates_check(const struct evidence_session *session, enum key_kind key_kind,
		 unsigned int level, struct failed_gates *failed)
{
	unsigned int least = tier_for_level[level];
	/* As in the reference checker, a session must live up to the tier that it states. */
	unsigned int tier = MAX(session->tier, least);

	failed->count = 0;
	require(failed, !session->tampering_detected, "", "tampering",
		"tampering was detected during the session");
	if (!level)
		return;
	require(failed, session->tier >= least, "", "tier",
		"ARL %u needs Tier %u, and the session ran at Tier %u", level, least,
		session->tier);
	require(failed, session->claim_sha256, "", "claim", "the session attests no claim");
	if (!tier)
		return;

	require_telemetry(failed, session->logical, "logical");
	require_telemetry(failed, session->resource, "resource");
	require_telemetry(failed, session->physical, "physical");
	require(failed, key_kind != KEY_SOFTWARE, "", "key",
		"Tier 1 and above need a token or tpm key, and this is a software key");
	require(failed, tier < 2 || session->replayable, "", "replayable",
		"Tier 2 and above need a session that can be replayed");
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		if (gates_need(i, tier))
			require(failed, session->guarantees->of[i].held, "guarantee.",
				guarantee_name(i), "did not hold: %s",
				session->guarantees->of[i].reason);
}
