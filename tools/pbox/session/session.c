// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <string.h>
#include <sys/random.h>

#include "forward/forward.h"
#include "replay/complete.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/gpus.h"
#include "session/harness.h"
#include "session/level.h"
#include "session/relay.h"
#include "session/session.h"
#include "session/state.h"
#include "telemetry/conditions.h"
#include "telemetry/hardware.h"
#include "telemetry/identity.h"
#include "telemetry/notes.h"
#include "telemetry/physical.h"
#include "telemetry/resource.h"
#include "telemetry/tasks.h"
#include "tool/calls.h"
#include "tool/door.h"
#include "tool/wasi.h"
#include "units.h"

#define EVENTS_FORMAT		1
#define NOTICE_BACKLOG_MAX	(256 << 10)
#define UNREPLAYABLE_MAX	32

void session_wind_up(struct session *session, const char *reason)
{
	session->reason = session->reason ?: reason;
}

int session_check(const struct session *session, struct pb_error *err)
{
	if (!session->failed)
		return 0;
	*err = session->failure;
	return -err->code;
}

int session_why_ended(const struct session *session, struct pb_error *err)
{
	if (session->failed)
		return session_check(session, err);
	if (session->reason && !strcmp(session->reason, "died"))
		return pb_fail(err, ESRCH, "the sandbox died: its PID 1 ended; create another");
	return pb_fail(err, ESHUTDOWN, "session '%s' was stopped; see 'pbox status %s'",
		       session->record.name, session->record.name);
}

void session_fail(struct session *session, const struct pb_error *err)
{
	if (!session->failed)
		session->failure = *err;
	session->failed = true;
	session->reason = "failed";
}

void session_unreplayable(struct session *session, const char *why)
{
	__autojson json_t *text = must(evidence_text(why, strlen(why)));
	size_t count = json_array_size(session->unreplayable);

	for (size_t i = 0; i < count; i++) {
		if (json_equal(text, json_array_get(session->unreplayable, i)))
			return;
	}
	if (!session->unreplayable)
		session->unreplayable = must(json_array());
	if (count < UNREPLAYABLE_MAX)
		xjson_append(session->unreplayable, json_incref(text));
}

static void flush_events(evutil_socket_t fd, short what, void *arg)
{
	struct session *session = arg;
	struct pb_error err;

	if (evidence_flush(session->evidence, &err))
		session_fail(session, &err);
}

static int append(struct session *session, const char *type, json_t *fields, struct pb_error *err)
{
	if (session->tier && session->tier->mark && fields)
		session->tier->mark(type, fields);
	return evidence_append(session->evidence, type, fields, err);
}

void session_note(struct session *session, const char *type, json_t *fields)
{
	struct pb_error err;

	if (session->inside)
		session->inside->note(session, type, fields);
	else if (append(session, type, fields, &err))
		session_fail(session, &err);
	else
		event_active(session->flush, 0, 0);
}

void session_note_fields(struct session *session, const char *type, struct fields *fields)
{
	struct pb_error err;

	if (session->inside || (session->tier && session->tier->mark))
		session_note(session, type, fields_to_json(fields));
	else if (evidence_append_with(session->evidence, type, fields->rest, fields->members,
				      fields->count, &err))
		session_fail(session, &err);
	else
		event_active(session->flush, 0, 0);
}

int session_record(struct session *session, const char *type, json_t *fields, struct pb_error *err)
{
	struct pb_error cause;

	if (session->inside)
		session->inside->note(session, type, fields);
	else if (append(session, type, fields, &cause) || evidence_flush(session->evidence, &cause))
		session_fail(session, &cause);
	return session_check(session, err);
}

void session_notify(struct session *session, struct sink *sink)
{
	sink->notified = true;
	LIST_INSERT_HEAD(&session->notices, sink, link);
}

void session_unnotify(struct sink *sink)
{
	if (sink->notified)
		LIST_REMOVE(sink, link);
	sink->notified = false;
}

void session_tell(struct sink *sink, const char *text)
{
	if (sink->notified && sink_backlog(sink) <= NOTICE_BACKLOG_MAX)
		sink_notice(sink, text);
}

void session_say(struct session *session, const char *fmt, ...)
{
	__autofree char *text = NULL;
	va_list ap;

	va_start(ap, fmt);
	text = xvasprintf(fmt, ap);
	va_end(ap);
	for (struct sink *sink = LIST_FIRST(&session->notices); sink; sink = LIST_NEXT(sink, link))
		session_tell(sink, text);
}

static int open_key(struct session *session, struct pb_error *err)
{
	__autofree char *folder = NULL;
	int ret;

	if (!session->config->key)
		return state_make(STATE_KEYS, &folder, err) ?:
		       key_open_default(folder, &session->key, err);
	ret = key_open(session->config->key, &session->key, err);
	return ret || !key_path(session->key) ? ret : state_hide(key_path(session->key), err);
}

static json_t *labels_of(const struct config *config)
{
	json_t *labels = must(json_object());

	for (unsigned int i = 0; i < config->nr_labels; i++) {
		__autofree char *key = xstrdup(config->labels[i]);
		char *value = strchrnul(key, '=');

		*value++ = '\0';
		xjson_set(labels, key, json_string(value));
	}
	return labels;
}

static int claim_name(struct session *session, struct pb_error *err)
{
	struct record *record = &session->record;
	struct config *config = session->config;
	__autofree char *folder = NULL;
	char time[PB_UNIT_SIZE];
	uint32_t digits[3];

	if (getrandom(digits, sizeof(digits), 0) != sizeof(digits))
		return pb_fail_errno(err, "cannot name the session");
	if (!config->name)
		config->name = xasprintf("s%08x", digits[0]);
	record->name = xstrdup(config->name);
	record->id = xasprintf("%s-%08x%08x", config->name, digits[1], digits[2]);
	record->tier = (int)config->tier;
	record->created = xstrdup(pb_format_time(now_real(), time));
	record->pid = getpid();
	record->labels = labels_of(config);

	if (!config->evidence && state_make(STATE_EVIDENCE, &folder, err))
		return -err->code;
	if (folder || config->evidence_below)
		record->evidence = path_join(folder ?: config->evidence, record->id);
	else
		record->evidence = xstrdup(config->evidence);
	return record_claim(record, err);
}

/* Before the tier starts, which is slow: another session may be planning its shares. */
static int hide_evidence(struct session *session, struct pb_error *err)
{
	const char *path = session->record.evidence;
	__autofree char *sessions = NULL;
	int ret = state_make(STATE_SESSIONS, &sessions, err);

	if (ret)
		return ret;
	if (path_below(path, sessions))
		return pb_fail(err, EINVAL, "--evidence: 'pbox rm' deletes what is in %s; %s",
			       sessions, "choose a folder elsewhere");
	if (session->config->evidence_below)
		return state_hide(session->config->evidence, err);
	return session->config->evidence ? state_hide(path, err) : 0;
}

static int open_evidence(struct session *session, struct pb_error *err)
{
	struct record *record = &session->record;
	int ret = evidence_create(record->evidence, &session->evidence, err);
	char *resolved;

	if (ret)
		return ret;
	resolved = realpath(record->evidence, NULL);
	if (!resolved)
		return pb_fail_errno(err, "cannot use %s", record->evidence);
	free(record->evidence);
	record->evidence = resolved;
	session_note(session, "start",
		     json_pack("{si,ss,ss,si}", "format", EVENTS_FORMAT, "name", record->name,
			       "id", record->id, "tier", record->tier));
	return 0;
}

static int describe(struct session *session, struct pb_error *err)
{
	json_t *doc = json_pack("{si,ss,sO,so}", "format", CONFIG_FORMAT,
				"supervisor", "pbox " PBOX_VERSION, "tools", session->tools,
				"settings", config_to_json(session->config));

	if (session->tier->trim)
		session->tier->trim(json_object_get(doc, "settings"));
	return evidence_write(session->evidence, EVIDENCE_CONFIG, doc, err);
}

static int start(struct session *session, struct loop *loop, struct config *config,
		 struct session **started, struct pb_error *err)
{
	int ret;

	session->loop = loop;
	session->config = config;
	session->tool_caller = calls_serve;
	session->record.dir = -1;
	session->cgroup = -1;
	session->flush = must(event_new(loop->base, -1, 0, flush_events, session));
	session->tools = must(json_object());
	session->started = now_monotonic();

	/* The meters' reader is a fork that loads vendors' code, so it comes before the key. */
	ret = session->tier->check(session, err) ?:
	      physical_open(session, err) ?:
	      open_key(session, err) ?:
	      level_check(session, err) ?:
	      claim_name(session, err) ?:
	      open_evidence(session, err) ?:
	      hide_evidence(session, err) ?:
	      harness_open(session, err) ?:
	      identity_open(session, err) ?:
	      physical_start(session, err) ?:
	      session->tier->start(session, err) ?:
	      describe(session, err);
	if (!ret)
		conditions_start(session);
	ret = ret ?: session_check(session, err);
	if (ret)
		session_discard(session);
	*started = ret ? NULL : session;
	return ret;
}

int session_start(struct loop *loop, struct config *config, struct sink *notices,
		  struct session **started, struct pb_error *err)
{
	struct session *session = xnew(struct session);

	if (notices)
		session_notify(session, notices);
	session->tier = config->tier == 3 ? &tier_vm : config->tier ? &tier_container : &tier_host;
	return start(session, loop, config, started, err);
}

int session_start_for(struct engine *engine, struct loop *loop, struct config *config,
		      struct session **started, struct pb_error *err)
{
	struct session *session = xnew(struct session);

	session->engine = engine;
	session->tier = &tier_engine;
	return start(session, loop, config, started, err);
}

/* Gives a reason to each that the tier said nothing of. */
static void deny_the_rest(struct guarantees *all)
{
	static const char *const reasons[GUARANTEE_COUNT] = {
		[GUARANTEE_USER_NAMESPACE] = "users were the host's own",
		[GUARANTEE_RECORDING_PROXY] = "no proxy was used",
		[GUARANTEE_HARNESS_INSIDE] = "no Harness was declared",
		[GUARANTEE_TOOL_SUB_SANDBOX] = "no tool had a sandbox of its own",
		[GUARANTEE_KVM] = "no virtual machine was used",
		[GUARANTEE_EXCLUSIVE_CORES] = "no cores were set aside",
	};

	for (int i = 0; i < GUARANTEE_COUNT; i++) {
		if (reasons[i] && !*all->of[i].reason)
			guarantee_set(all, i, false, "%s", reasons[i]);
	}
}

static int seal(struct session *session, struct pb_error *err)
{
	struct evidence *evidence = session->evidence;
	int64_t now = (int64_t)(now_real() / NSEC_PER_SEC);
	struct evidence_session summary = {
		.id = session->record.id,
		.tier = session->config->tier,
		.logical = !session->failed,
		.resource = session->resource_measured,
		.replayable = !session->unreplayable,
		.probing_detected = session->probing,
		.tampering_detected = session->tampering,
		.measured_unix = now,
		.valid_through_unix = now + (int64_t)(session->config->valid_for / NSEC_PER_SEC),
		.guarantees = &session->guarantees,
	};
	json_t *physical = physical_describe(session, &summary.physical);

	conditions_describe(session, physical);
	deny_the_rest(&session->guarantees);
	if (session->replay_of)
		guarantee_set(&session->guarantees, GUARANTEE_RECORDING_PROXY, false,
			      "this was a replay, whose answers were recorded ones");
	tasks_describe(session);
	resource_finish(session->resource, now_monotonic() - session->started);
	return evidence_write(evidence, "physical.json", physical, err) ?:
	       evidence_write(evidence, "resource.json", json_incref(session->resource), err) ?:
	       evidence_write(evidence, "hardware.json", hardware_record(session), err) ?:
	       identity_write(session, &summary, err) ?:
	       evidence_seal(evidence, &summary, session->key, err);
}

static int end_and_seal(struct session *session, struct pb_error *err)
{
	json_t *fields;
	int ret;

	forwards_stop(session);
	notes_drain(session);
	tasks_stop(session);
	ret = session->tier->stop(session, err);
	if (ret)
		return ret;
	physical_stop(session);
	conditions_stop(session);
	harness_finish(session);
	notes_finish(session);
	if (session->forwarded)
		forwards_qualify(&session->guarantees);
	gpus_qualify(session);
	relay_close_background(session);
	check_complete(session);
	fields = json_pack("{ss,sO*}", "reason", session->reason,
			   "unreplayable", session->unreplayable);
	if (session->failed)
		fields = evidence_with_string(fields, "error", session->failure.text);
	session_note(session, "stop", fields);
	event_del(session->flush);
	return seal(session, err);
}

int session_stop(struct session *session, struct pb_error *err)
{
	struct record *record = &session->record;
	struct pb_error ignored;
	int ret;

	session_wind_up(session, "finished");
	ret = end_and_seal(session, err);
	if (ret)
		session_fail(session, err);
	record->sealed = !ret;
	record->reason = xstrdup(session->reason);
	record->error = session->failed ? xstrdup(session->failure.text) : NULL;
	record->commands = (int)session->commands;
	if (!ret)
		return record_save(record, err);
	record_save(record, &ignored);
	return ret;
}

static void session_end(struct session *session, bool discard)
{
	struct pb_error ignored;

	forwards_stop(session);
	door_close(session);
	calls_close(session);
	relay_close_background(session);
	notes_close(session);
	tasks_close(session);
	conditions_close(session);
	session->tier->release(session);
	identity_close(session);
	harness_close(session);
	physical_close(session);
	while (!LIST_EMPTY(&session->notices))
		session_unnotify(LIST_FIRST(&session->notices));
	event_drop(&session->flush);
	/* The folder is still this session's alone.  The key may be another's too, and stays. */
	if (discard && session->evidence && session->config->evidence)
		state_unhide(session->record.evidence);
	if (discard)
		evidence_discard(session->evidence);
	else
		evidence_close(session->evidence);
	if (discard && session->record.dir >= 0)
		record_remove(&session->record, &ignored);
	record_close(&session->record);
	key_close(session->key);
	wasi_close(session);
	exec_config_free(&session->defaults);
	json_decref(session->tools);
	json_decref(session->resource);
	json_decref(session->unreplayable);
	free(session);
}

void session_free(struct session *session)
{
	session_end(session, false);
}

void session_discard(struct session *session)
{
	session_end(session, true);
}
