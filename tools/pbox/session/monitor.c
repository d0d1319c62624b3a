// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "names.h"
#include "session/alloc.h"
#include "session/monitor.h"
#include "units.h"

struct arriving_hold {
	struct arriving_hold *next;
	uint64_t id;
	json_t *fields;
	uint32_t length, received;
	char payload[];
};

json_t *monitor_with_dest(json_t *fields, const struct pb_dest *dest)
{
	char addr[PB_DEST_SIZE];

	xjson_set(fields, "proto", json_string(pb_proto_name(dest->proto)));
	if (*dest->host)
		xjson_set(fields, "host", json_string(dest->host));
	if (pb_dest_has_addr(dest))
		xjson_set(fields, "addr", json_string(pb_format_addr(dest, addr)));
	xjson_set(fields, "port", json_integer(dest->port));
	return fields;
}

static json_t *with_operator(json_t *fields, const struct pb_operator *by)
{
	json_t *who;

	if (!by->known)
		return fields;
	who = json_pack("{sI,sI}", "pid", (json_int_t)by->pid, "uid", (json_int_t)by->uid);
	if (by->has_loginuid)
		xjson_set(who, "loginuid", json_integer(by->loginuid));
	xjson_set(fields, "by", evidence_with_string(who, "comm", by->comm));
	return fields;
}

/* What every event has, but for its time. */
static void add_common(struct fields *fields, const struct pb_event *event)
{
	if (event->pid)
		fields_integer(fields, "pid", event->pid);
	if (event->role != PBOX_ROLE_SUT)
		fields_string(fields, "role", pb_role_name(event->role));
	if (event->truncated)
		fields_flag(fields, "truncated");
}

static json_t *fields_of(const struct pb_event *event)
{
	struct fields fields = {};
	char at[PB_UNIT_SIZE];

	fields_string(&fields, "at", pb_format_time(event->time, at));
	add_common(&fields, event);
	return fields_to_json(&fields);
}

/* Says so once. */
static bool is_set_up(struct monitor *monitor, const struct pb_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(monitor->inits); i++) {
		if (monitor->inits[i] && event->pid == (uint32_t)monitor->inits[i]) {
			monitor->inits[i] = 0;
			return true;
		}
	}
	return false;
}

static void note_exec(struct monitor *monitor, const struct pb_event *event)
{
	__autofree char **argv = must(calloc(event->data_len + 1, sizeof(*argv)));
	__autofree char *words = must(calloc(1, event->data_len + 1));
	struct fields fields = {};
	char time[PB_UNIT_SIZE];

	if (event->data_len)
		memcpy(words, event->data, event->data_len);
	for (size_t at = 0, count = 0; at < event->data_len; at += strlen(words + at) + 1)
		argv[count++] = words + at;

	fields_strings(&fields, "argv", argv);
	fields_string(&fields, "at", pb_format_time(event->time, time));
	fields_integer(&fields, "euid", id_inside(monitor->ids, event->euid));
	fields_string(&fields, "exe", event->exe);
	fields_string(&fields, "path", event->path);
	add_common(&fields, event);
	fields_integer(&fields, "ppid", event->ppid);
	fields_integer(&fields, "uid", id_inside(monitor->ids, event->uid));
	session_note_fields(monitor->session, "exec", &fields);
}

static void note_file(struct monitor *monitor, const struct pb_event *event)
{
	struct fields fields = {};
	char at[PB_UNIT_SIZE];

	/* In an overlay, a hidden name is the sandbox's to use; in a writable share, pbox's. */
	if (event->file_class == PBOX_FILE_PASSTHROUGH &&
	    layout_hides(monitor->layout, event->path))
		return;
	fields_string(&fields, "at", pb_format_time(event->time, at));
	fields_string(&fields, "class", pb_file_class_name(event->file_class));
	fields_string(&fields, "op", pb_file_op_name(event->file_op));
	fields_string(&fields, "path", event->path);
	add_common(&fields, event);
	session_note_fields(monitor->session, "file", &fields);
}

static struct arriving_hold **find_arriving(struct monitor *monitor, uint64_t id)
{
	struct arriving_hold **link = &monitor->arriving;

	while (*link && (*link)->id != id)
		link = &(*link)->next;
	return link;
}

static void note_hold(struct monitor *monitor, struct arriving_hold **link)
{
	struct arriving_hold *hold = *link;
	json_t *fields = hold->fields;
	char hash[SHA256_HEX_SIZE];
	struct pb_error err;

	*link = hold->next;
	if (hold->received < hold->length) {
		xjson_set(fields, "truncated", json_true());
		monitor->gaps++;
	}
	if (hold->received <= MONITOR_PAYLOAD_INLINE_MAX)
		fields = evidence_with_bytes(fields, "payload", hold->payload, hold->received);
	else if (evidence_put_blob(monitor->session->evidence, hold->payload, hold->received, hash,
				   &err))
		session_fail(monitor->session, &err);
	else
		xjson_set(fields, "payload_blob", json_string(hash));
	session_note(monitor->session, "hold", fields);
	free(hold);
}

static char *describe(const struct pb_hold *hold)
{
	char dest[PB_DEST_SIZE];

	if (hold->kind == PBOX_HOLD_REQUEST && *hold->dest.host && hold->dest.prefix)
		return xasprintf("%s %s, which is at %s", hold->method, hold->url,
				 pb_format_addr(&hold->dest, dest));
	if (hold->kind == PBOX_HOLD_REQUEST)
		return xasprintf("%s %s", hold->method, hold->url);
	pb_format_dest(&hold->dest, dest);
	if (hold->kind == PBOX_HOLD_CONNECT)
		return xasprintf("connect to %s (%s)", dest, pb_proto_name(hold->dest.proto));
	return xasprintf("send %u bytes to %s (%s)", hold->length, dest,
			 pb_proto_name(hold->dest.proto));
}

static void announce(struct monitor *monitor, const struct pb_hold *hold)
{
	__autofree char *what = describe(hold);

	session_say(monitor->session, "hold %" PRIu64 ": %s wants to %s", hold->id,
		    *hold->exe ? hold->exe : "the sandbox", what);
	if (monitor->session->config->hold_timeout)
		session_say(monitor->session,
			    "  answer with 'pbctl approve %1$lu' or 'pbctl reject %1$lu'",
			    (unsigned long)hold->id);
}

static void await_payload(struct monitor *monitor, const struct pb_hold *held, json_t *fields)
{
	struct arriving_hold *hold = must(calloc(1, sizeof(*hold) + held->length));

	hold->fields = fields;
	hold->id = held->id;
	hold->length = held->length;
	hold->next = monitor->arriving;
	monitor->arriving = hold;
	if (!hold->length)
		note_hold(monitor, &monitor->arriving);
}

static void on_held(struct monitor *monitor, const struct pb_event *event)
{
	const struct pb_hold *held = &event->hold;
	json_t *fields = monitor_with_dest(fields_of(event), &held->dest);

	xjson_set(fields, "id", json_integer((json_int_t)held->id));
	xjson_set(fields, "kind", json_string(pb_hold_kind_name(held->kind)));
	xjson_set(fields, "length", json_integer(held->length));
	xjson_set(fields, "pid", json_integer(held->pid));
	xjson_set(fields, "deadline", evidence_time(held->deadline));
	fields = must(evidence_with_string(fields, "exe", held->exe));
	if (held->kind == PBOX_HOLD_REQUEST) {
		broker_describe_hold(monitor->broker, event, fields);
		session_note(monitor->session, "hold", fields);
	} else {
		await_payload(monitor, held, fields);
	}
	pause_count(monitor->pause, 1);
	announce(monitor, held);
}

static void on_payload(struct monitor *monitor, const struct pb_event *event)
{
	struct arriving_hold **link = find_arriving(monitor, event->hold.id), *hold = *link;

	if (!hold || event->offset != hold->received ||
	    event->data_len > hold->length - hold->received) {
		monitor->gaps++;
		return;
	}
	memcpy(hold->payload + hold->received, event->data, event->data_len);
	hold->received += event->data_len;
	if (hold->received == hold->length)
		note_hold(monitor, link);
}

static void on_settled(struct monitor *monitor, const struct pb_event *event)
{
	struct arriving_hold **link = find_arriving(monitor, event->hold.id);
	json_t *fields = monitor_with_dest(fields_of(event), &event->hold.dest);

	if (*link)
		note_hold(monitor, link);
	if (event->hold.kind == PBOX_HOLD_REQUEST)
		broker_describe_hold(monitor->broker, event, fields);
	else
		monitor->let_out |= event->outcome == PBOX_OUTCOME_APPROVED;

	xjson_set(fields, "id", json_integer((json_int_t)event->hold.id));
	xjson_set(fields, "outcome", json_string(pb_outcome_name(event->outcome)));
	xjson_set(fields, "scope", json_string(pb_scope_name(event->scope)));
	if (event->rule.id)
		xjson_set(fields, "rule", json_integer((json_int_t)event->rule.id));
	session_note(monitor->session, "verdict", with_operator(fields, &event->by));
	session_say(monitor->session, "hold %" PRIu64 ": %s", event->hold.id,
		    pb_outcome_name(event->outcome));
	pause_count(monitor->pause, -1);
	broker_settled(monitor->broker, event);
}

static json_t *rule_fields(const struct pb_event *event)
{
	json_t *fields = fields_of(event);

	if (event->rule.id)
		xjson_set(fields, "rule", json_integer((json_int_t)event->rule.id));
	xjson_set(fields, "action", json_string(pb_action_name(event->rule.action)));
	return fields;
}

static void note_flow(struct monitor *monitor, const struct pb_event *event)
{
	json_t *fields = monitor_with_dest(rule_fields(event), &event->rule.dest);

	monitor->let_out |= event->rule.action == PBOX_ACTION_ALLOW;
	session_note(monitor->session, "flow", evidence_with_string(fields, "exe", event->exe));
}

static void note_private_flow(struct monitor *monitor, const struct pb_event *event)
{
	json_t *peer = member_peer(monitor->member, &event->rule.dest, event->time);
	json_t *fields = monitor_with_dest(fields_of(event), &event->rule.dest);

	if (peer)
		xjson_set(fields, "peer", peer);
	session_note(monitor->session, "private", evidence_with_string(fields, "exe", event->exe));
}

static void note_rule(struct monitor *monitor, const struct pb_event *event, const char *change)
{
	json_t *fields = with_operator(rule_fields(event), &event->by);
	char dest[PB_DEST_SIZE];

	xjson_set(fields, "change", json_string(change));
	xjson_set(fields, "dest", json_string(pb_format_dest(&event->rule.dest, dest)));
	xjson_set(fields, "proto", json_string(pb_proto_name(event->rule.dest.proto)));
	session_note(monitor->session, "rule", fields);
}

static void note_finding(struct monitor *monitor, const struct pb_event *event)
{
	bool tampering = event->type == PBOX_EVENT_TAMPERING;
	const char *kind = pb_guard_kind_name(event->guard_kind);
	/* What a Harness looks at says nothing of the SUT. */
	const char *looking = event->role == PBOX_ROLE_HARNESS ? "look" : "probing";
	json_t *fields = fields_of(event);

	xjson_set(fields, "kind", json_string(kind));
	xjson_set(fields, "count", json_integer((json_int_t)event->count));
	xjson_set(fields, "uid", json_integer(id_inside(monitor->ids, event->uid)));
	if (event->target)
		xjson_set(fields, "target", json_integer(event->target));
	if (*event->path)
		fields = evidence_with_string(fields, "path", event->path);
	session_note(monitor->session, tampering ? "tampering" : looking,
		     evidence_with_string(fields, "comm", event->comm));
	if (tampering && event->count == 1)
		session_say(monitor->session, "tampering (%s) by %s was refused; %s", kind,
			    event->comm, "it disqualifies the session");
}

int monitor_event(const struct pb_event *event, void *arg)
{
	struct monitor *monitor = arg;

	switch (event->type) {
	case PBOX_EVENT_EXEC:
		if (!is_set_up(monitor, event))
			note_exec(monitor, event);
		break;
	case PBOX_EVENT_FILE:
		note_file(monitor, event);
		break;
	case PBOX_EVENT_HELD:
		on_held(monitor, event);
		break;
	case PBOX_EVENT_PAYLOAD:
		on_payload(monitor, event);
		break;
	case PBOX_EVENT_SETTLED:
		on_settled(monitor, event);
		break;
	case PBOX_EVENT_RULED:
		if (event->private)
			note_private_flow(monitor, event);
		else
			note_flow(monitor, event);
		break;
	case PBOX_EVENT_RULE_ADDED:
		note_rule(monitor, event, "added");
		break;
	case PBOX_EVENT_RULE_REMOVED:
		note_rule(monitor, event, "removed");
		break;
	case PBOX_EVENT_PROBING:
	case PBOX_EVENT_TAMPERING:
		note_finding(monitor, event);
		break;
	case PBOX_EVENT_PEER_JOINED:
	case PBOX_EVENT_PEER_LEFT:
		if (monitor->on_peer)
			monitor->on_peer(monitor, event);
		break;
	default:
		/* A newer module's event is one that this record lacks. */
		monitor->gaps++;
		break;
	}
	return 0;
}

/* The module's counters decide, as they do not depend on any event's arrival. */
static void judge_guard(struct session *session, const struct pb_status *status, uint64_t lost)
{
	struct guarantees *all = &session->guarantees;
	__autojson json_t *totals = must(json_object());

	session->probing |= !!status->counters[PBOX_COUNTER_PROBING];
	session->tampering = status->counters[PBOX_COUNTER_TAMPERING];
	for (unsigned int i = PBOX_GUARD_PAD + 1; i < __PBOX_GUARD_COUNT; i++)
		if (status->guard[i])
			xjson_set(totals, pb_guard_kind_name(i),
				  json_integer((json_int_t)status->guard[i]));
	if (json_object_size(totals))
		session_note(session, "findings", json_pack("{sO}", "totals", totals));

	if (!status->has_guard)
		guarantee_set(all, GUARANTEE_GUARD, false, "the loaded module has no guard");
	else if (lost)
		guarantee_set(all, GUARANTEE_GUARD, false, "the lost events may include its own");
	else
		guarantee_set(all, GUARANTEE_GUARD, true,
			      "the module refused and reported tampering, and reported probing");
}

uint64_t monitor_finish(struct monitor *monitor, const struct pb_status *status)
{
	json_t *counters = json_object();
	uint64_t lost;

	while (monitor->arriving)
		note_hold(monitor, &monitor->arriving);
	lost = status->counters[PBOX_COUNTER_EVENTS_LOST] ?: monitor->gaps;
	if (lost)
		session_note(monitor->session, "lost",
			     json_pack("{sI}", "count", (json_int_t)lost));
	judge_guard(monitor->session, status, lost);
	monitor->outside_connections = status->counters[PBOX_COUNTER_OUTSIDE_CONNECTIONS];
	for (unsigned int i = PBOX_COUNTER_PAD + 1; i < __PBOX_COUNTER_COUNT; i++)
		xjson_set(counters, pb_counter_name(i),
			  json_integer((json_int_t)status->counters[i]));
	session_note(monitor->session, "counters", counters);
	return lost;
}

void monitor_free(struct monitor *monitor)
{
	for (struct arriving_hold *hold; (hold = monitor->arriving); free(hold)) {
		monitor->arriving = hold->next;
		json_decref(hold->fields);
	}
}
