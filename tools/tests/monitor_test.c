// SPDX-License-Identifier: GPL-2.0
/* What a session says of the guard, for each last status that a module can give. */
#include <string.h>

#include "evidence_fixture.h"
#include "session/monitor.h"
#include "session/session.h"

static void idle(evutil_socket_t fd, short what, void *arg)
{
}

static void guard_holds_only_if_it_ran_and_nothing_was_lost(void **state)
{
	static const struct {
		bool has_guard;
		uint64_t lost, gaps;
		const char *denial;
	} cases[] = {
		{ true, 0, 0, NULL },
		{ false, 0, 0, "no guard" },
		{ true, 3, 0, "lost events" },
		{ true, 0, 1, "lost events" },
	};
	struct event_base *base = event_base_new();
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct session session = { .flush = event_new(base, -1, 0, idle, NULL) };
		struct monitor monitor = { .session = &session, .gaps = cases[i].gaps };
		struct pb_status status = { .has_guard = cases[i].has_guard };
		const char *reason = cases[i].denial ?: "refused and reported";

		status.counters[PBOX_COUNTER_EVENTS_LOST] = cases[i].lost;
		status.counters[PBOX_COUNTER_TAMPERING] = cases[i].has_guard;
		expect_ok(evidence_create("evidence", &session.evidence, &err), &err);

		assert_int_equal(monitor_finish(&monitor, &status), cases[i].lost + cases[i].gaps);
		assert_int_equal(session.guarantees.of[GUARANTEE_GUARD].held, !cases[i].denial);
		assert_non_null(strstr(session.guarantees.of[GUARANTEE_GUARD].reason, reason));
		/* No event of it came. */
		assert_int_equal(session.tampering, cases[i].has_guard);

		evidence_discard(session.evidence);
		event_free(session.flush);
	}
	event_base_free(base);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(guard_holds_only_if_it_ran_and_nothing_was_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
