// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/gates.h"
#include "evidence_fixture.h"

static struct guarantees guarantees;

static struct evidence_session flawless(unsigned int tier)
{
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		guarantee_set(&guarantees, i, true, "it held");
	return (struct evidence_session){
		.tier = tier, .logical = true, .resource = true, .physical = true,
		.replayable = true, .claim_sha256 = EVIDENCE_NO_PREV, .guarantees = &guarantees,
	};
}

/* The names of the failed gates, with a space between them. */
static const char *failures(const struct evidence_session *session, enum key_kind kind,
			    unsigned int level)
{
	static char names[MAX_GATES * 32];
	struct failed_gates failed;
	char *end = names;

	gates_check(session, kind, level, &failed);
	*end = '\0';
	for (unsigned int i = 0; i < failed.count; i++)
		end = stpcpy(stpcpy(end, i ? " " : ""), failed.gate[i].name);
	return names;
}

static void each_tier_reaches_its_levels(void **state)
{
	static const unsigned int highest[TIER_COUNT] = { 3, 4, 6, 9 };

	for (unsigned int tier = 0; tier < TIER_COUNT; tier++) {
		struct evidence_session session = flawless(tier);

		session.probing_detected = true;
		for (unsigned int level = 0; level <= ARL_MAX_LEVEL; level++)
			assert_string_equal(failures(&session, KEY_TOKEN, level),
					    level > highest[tier] ? "tier" : "");
	}
}

static void each_flaw_counts_from_its_tier(void **state)
{
	struct evidence_session session;
	const struct {
		bool *flag;
		unsigned int from;
		const char *gate;
	} cases[] = {
		{ &session.tampering_detected, 0, "tampering" },
		{ &session.logical, 1, "telemetry.logical" },
		{ &session.resource, 1, "telemetry.resource" },
		{ &session.physical, 1, "telemetry.physical" },
		{ &session.replayable, 2, "replayable" },
		{ &guarantees.of[GUARANTEE_FILES].held, 1, "guarantee.files" },
		{ &guarantees.of[GUARANTEE_CLOCK].held, 1, "guarantee.clock" },
		{ &guarantees.of[GUARANTEE_SENDS].held, 1, "guarantee.sends" },
		{ &guarantees.of[GUARANTEE_GUARD].held, 1, "guarantee.guard" },
		{ &guarantees.of[GUARANTEE_RECORDING_PROXY].held, 1, "guarantee.recording_proxy" },
		{ &guarantees.of[GUARANTEE_NO_LOST_EVENTS].held, 1, "guarantee.no_lost_events" },
		{ &guarantees.of[GUARANTEE_SUT_INSIDE].held, 1, "guarantee.sut_inside" },
		{ &guarantees.of[GUARANTEE_HARNESS_INSIDE].held, 1, "guarantee.harness_inside" },
		{ &guarantees.of[GUARANTEE_TOOL_SUB_SANDBOX].held, 2,
		  "guarantee.tool_sub_sandbox" },
		{ &guarantees.of[GUARANTEE_KVM].held, 3, "guarantee.kvm" },
		{ &guarantees.of[GUARANTEE_EXCLUSIVE_CORES].held, 3, "guarantee.exclusive_cores" },
		{ &guarantees.of[GUARANTEE_USER_NAMESPACE].held, TIER_COUNT, "" },
	};

	for (unsigned int tier = 0; tier < TIER_COUNT; tier++) {
		for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
			const char *expected = "";

			if (tier >= cases[i].from)
				expected = cases[i].gate;
			session = flawless(tier);
			*cases[i].flag = !*cases[i].flag;
			assert_string_equal(failures(&session, KEY_TPM, 1), expected);
		}
		session = flawless(tier);
		assert_string_equal(failures(&session, KEY_SOFTWARE, 1), tier ? "key" : "");
		session.claim_sha256 = NULL;
		assert_string_equal(failures(&session, KEY_TOKEN, 1), "claim");
	}
}

static void every_failure_is_listed(void **state)
{
	struct evidence_session session = { .tampering_detected = true, .guarantees = &guarantees };
	struct failed_gates failed;

	memset(&guarantees, 0, sizeof(guarantees));
	assert_string_equal(failures(&session, KEY_SOFTWARE, 0), "tampering");
	assert_string_equal(failures(&session, KEY_SOFTWARE, 3), "tampering claim");
	gates_check(&session, KEY_SOFTWARE, ARL_MAX_LEVEL, &failed);
	assert_int_equal(failed.count, 19);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_tier_reaches_its_levels),
		cmocka_unit_test(each_flaw_counts_from_its_tier),
		cmocka_unit_test(every_failure_is_listed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
