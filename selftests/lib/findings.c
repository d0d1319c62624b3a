// SPDX-License-Identifier: GPL-2.0
#include "findings.h"
#include "names.h"

static int keep(const struct pb_event *event, void *arg)
{
	struct findings *findings = arg;

	if (event->type != PBOX_EVENT_PROBING && event->type != PBOX_EVENT_TAMPERING)
		return 0;
	REQUIRE(event->guard_kind < __PBOX_GUARD_COUNT);
	findings->events[event->guard_kind]++;
	snprintf(findings->path, sizeof(findings->path), "%s", event->path);
	snprintf(findings->comm, sizeof(findings->comm), "%s", event->comm);
	findings->last = *event;
	findings->last.path = findings->path;
	findings->last.comm = findings->comm;
	return 0;
}

int findings_start(struct findings *findings)
{
	int err;

	*findings = (struct findings){};
	err = box_prepare(&findings->box);
	if (err)
		return err;
	findings->box.config.owned = true;
	pb_client_on_event(findings->box.client, keep, findings);
	return box_register(&findings->box);
}

static bool same(const char *what, uint64_t wanted, uint64_t got)
{
	if (wanted != got)
		fprintf(stderr, "# %s: %lu, not %lu\n", what, got, wanted);
	return wanted == got;
}

bool findings_added(struct findings *findings, enum pbox_guard_kind kind, unsigned int count)
{
	const struct pb_status before = findings->status, *now = &findings->status;
	bool tampering = kind >= PBOX_GUARD_MODULE, ok;
	struct box *box = &findings->box;
	unsigned int i;

	REQUIRE(!pb_sandbox_get(box->client, box->name, &findings->status, &box->err));
	ok = now->has_guard;
	for (i = NO_FINDING + 1; i < __PBOX_GUARD_COUNT; i++)
		ok &= same(pb_guard_kind_name(i), i == kind ? count : 0,
			   now->guard[i] - before.guard[i]);
	for (i = PBOX_COUNTER_PROBING; i <= PBOX_COUNTER_TAMPERING; i++)
		ok &= same(pb_counter_name(i), (i == PBOX_COUNTER_TAMPERING) == tampering ? count : 0,
			   now->counters[i] - before.counters[i]);
	if (!count || now->guard[kind] > EVENTS_OF_A_KIND)
		return ok;
	return ok && same("events", now->guard[kind], findings->events[kind]) &&
	       same("count", now->guard[kind], findings->last.count) &&
	       same("event", tampering ? PBOX_EVENT_TAMPERING : PBOX_EVENT_PROBING,
		    findings->last.type);
}

void become_nobody(void)
{
	REQUIRE(!setgid(65534) && !setuid(65534));
}
