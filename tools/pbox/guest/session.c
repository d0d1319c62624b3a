// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "control/protocol.h"
#include "guest/command.h"
#include "guest/net.h"
#include "guest/session.h"
#include "session/alloc.h"
#include "units.h"
#include "vm/settings.h"

/* Beyond this the agent waits for the host, and so the sandbox for the agent. */
#define BACKLOG_MAX	(1 << 20)

struct guest_session {
	struct session session;
	struct guest *guest;
};

struct guest *guest_of(const struct session *session)
{
	return container_of(session, struct guest_session, session)->guest;
}

static void note(struct session *session, const char *type, json_t *fields)
{
	struct link *link = guest_of(session)->link;

	link_send(link, "event", must(json_pack("{ss,so}", "type", type, "fields", fields)));
	link_push(link, BACKLOG_MAX);
}

static const struct inside inside = {
	.note = note,
	.take_terminal = command_take_terminal,
	.started = command_started,
	.ended = command_ended,
	.plan_files = guest_files_plan,
	.connect = guest_net_connect,
	.settle = guest_net_settle,
};

static int set_clock(const json_t *fields, struct pb_error *err)
{
	json_int_t now = json_integer_value(json_object_get(fields, "now"));
	const struct timespec time = { now / (json_int_t)NSEC_PER_SEC, now % (json_int_t)NSEC_PER_SEC };

	return clock_settime(CLOCK_REALTIME, &time) ? pb_fail_errno(err, "cannot set the clock") : 0;
}

static int make_session(struct guest *guest, const json_t *fields, struct pb_error *err)
{
	struct guest_session *whole = xnew(struct guest_session);
	struct session *session = &whole->session;
	struct record *record = &session->record;

	whole->guest = guest;
	guest->session = session;
	session->loop = &guest->loop;
	session->config = &guest->config;
	session->tier = &tier_container;
	session->inside = &inside;
	session->tool_caller = guest_tell_caller;
	session->cgroup = -1;
	session->tools = must(json_object());
	session->started = now_monotonic();
	record->name = xstrdup(guest->config.name);
	record->id = xstrdup(json_string_value(json_object_get(fields, "session")) ?: "");
	record->tier = (int)guest->config.tier;
	record->created = xstrdup("");
	record->evidence = xstrdup(GUEST_STATE);
	record->pid = getpid();
	return record_claim(record, err);
}

int guest_start(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	const char *runtime = json_string_value(json_object_get(fields, "runtime"));

	guest->setup = json_incref((json_t *)fields);
	config_init(&guest->config);
	guest->config.tier = 2;
	guest->config.runtime = runtime ? xstrdup(runtime) : NULL;
	return set_clock(fields, err) ?:
	       vm_settings_unpack(&guest->config, json_object_get(fields, "settings"), err) ?:
	       guest_files_mount(guest, err) ?: make_session(guest, fields, err) ?:
	       tier_container.check(guest->session, err) ?:
	       tier_container.start(guest->session, err) ?: session_check(guest->session, err);
}

int guest_settle(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	tier_container.settle(guest->session, FOREVER);
	return 0;
}

int guest_stop(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	struct session *session = guest->session;
	int ret;

	guest_tell_end(guest);
	guest->told = true;
	session_wind_up(session, "finished");
	ret = tier_container.stop(session, err) ?: session_check(session, err);
	if (ret)
		return ret;
	xjson_set(reply, "guarantees", guarantees_to_json(&session->guarantees, KEY_SOFTWARE));
	xjson_set(reply, "resource", json_incref(session->resource));
	xjson_set(reply, "probing", json_boolean(session->probing));
	xjson_set(reply, "tampering", json_boolean(session->tampering));
	return 0;
}

void guest_tell_end(struct guest *guest)
{
	const struct session *session = guest->session;

	if (!session || !session->reason || guest->told)
		return;
	guest->told = true;
	link_send(guest->link, "wind_up", session->failed ? protocol_error(&session->failure) : NULL);
}
