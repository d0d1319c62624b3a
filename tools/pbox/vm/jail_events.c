// SPDX-License-Identifier: GPL-2.0
/* What the host's module says of the jail.  Its holds are the guest's, and the rest the VMM's. */
#include <inttypes.h>

#include "names.h"
#include "session/alloc.h"
#include "vm/jail.h"

static void note_vmm(struct vm_jail *jail, const struct pb_event *event, const char *what,
		     json_t *fields)
{
	xjson_set(fields, "what", json_string(what));
	xjson_set(fields, "at", evidence_time(event->time));
	xjson_set(fields, "pid", json_integer(event->pid));
	session_note(jail->vm->session, "vmm", fields);
}

static json_t *finding_of(const struct pb_event *event)
{
	json_t *fields = must(json_pack("{ss,sI}", "kind", pb_guard_kind_name(event->guard_kind),
					"count", (json_int_t)event->count));

	if (*event->path)
		fields = evidence_with_string(fields, "path", event->path);
	return must(evidence_with_string(fields, "comm", event->comm));
}

/* Only a guest that has broken into the VMM could make it do this. */
static void note_tampering(struct session *session, const struct pb_event *event)
{
	json_t *fields = finding_of(event);

	xjson_set(fields, "role", json_string("vmm"));
	xjson_set(fields, "at", evidence_time(event->time));
	xjson_set(fields, "pid", json_integer(event->pid));
	session->tampering = true;
	session_note(session, "tampering", fields);
	if (event->count == 1)
		session_say(session, "tampering (%s) by the VMM was refused; %s",
			    pb_guard_kind_name(event->guard_kind), "it disqualifies the session");
}

int jail_event(const struct pb_event *event, void *arg)
{
	struct vm_jail *jail = arg;

	switch (event->type) {
	case PBOX_EVENT_EXEC:
		note_vmm(jail, event, "exec",
			 must(evidence_with_string(json_object(), "exe", event->exe)));
		return 0;
	case PBOX_EVENT_FILE:
		/* It can change nothing but its disks and sockets. */
		return 0;
	case PBOX_EVENT_PROBING:
		note_vmm(jail, event, "look", finding_of(event));
		return 0;
	case PBOX_EVENT_TAMPERING:
		note_tampering(jail->vm->session, event);
		return 0;
	default:
		return monitor_event(event, &jail->monitor);
	}
}

static void note_counters(struct session *session, const struct pb_status *status)
{
	json_t *fields = must(json_pack("{ss}", "what", "counters"));

	for (unsigned int i = PBOX_COUNTER_PAD + 1; i < __PBOX_COUNTER_COUNT; i++)
		xjson_set(fields, pb_counter_name(i),
			  json_integer((json_int_t)status->counters[i]));
	session_note(session, "vmm", fields);
}

void jail_claim(struct vm_jail *jail, const struct pb_status *status)
{
	uint64_t lost = status->counters[PBOX_COUNTER_EVENTS_LOST] ?: jail->monitor.gaps;
	struct session *session = jail->vm->session;
	struct guarantees *all = &session->guarantees;

	session->tampering |= !!status->counters[PBOX_COUNTER_TAMPERING];
	if (lost) {
		session_note(session, "lost", json_pack("{sI}", "count", (json_int_t)lost));
		guarantee_set(all, GUARANTEE_NO_LOST_EVENTS, false,
			      "%" PRIu64 " were lost on the host", lost);
	} else {
		guarantee_set(all, GUARANTEE_NO_LOST_EVENTS, true,
			      "the host's module counted none lost");
	}
	note_counters(session, status);
	guarantee_set(all, GUARANTEE_SENDS, true, "neither the guest nor its VMM had a network%s",
		      session->config->net == PBOX_NET_OFF ? "" :
		      ", and the host's proxy let nothing out without a verdict or a rule");
	broker_claim(&jail->broker);
}
