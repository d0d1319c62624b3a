// SPDX-License-Identifier: GPL-2.0
/* What the host makes of a guest's word, honest or not. */
#include <signal.h>
#include <string.h>

#include "evidence_fixture.h"
#include "replay/drive.h"
#include "replay_fixture.h"
#include "session/alloc.h"
#include "session/exit.h"
#include "telemetry/notes.h"
#include "telemetry/tasks.h"
#include "vm/events.h"
#include "vm/link_frame.h"
#include "vm/settings.h"
#include "vm_fixture.h"

#define HELLO		"{'kind':'hello','protocol':1,'version':'" PBOX_VERSION "'}"
#define PREPARED	"{'kind':'reply','call':1,'uid':7,'gid':8,'home':'/h','cwd':'/w'}"
#define STARTED		"{'kind':'started','id':1}"
#define ENDED(fields)	"{'kind':'ended','id':1,'oom_kills':0,'disk_full':false," fields "}"
#define EVENT(type, fields)	"{'kind':'event','type':'" type "','fields':" fields "}"

static struct loop loop;
static struct vm_rig rig;

static char *with_double_quotes(const char *text)
{
	char *json = xstrdup(text);

	for (char *at = json; (at = strchr(at, '\''));)
		*at = '"';
	return json;
}

static void say(const char *text)
{
	__autofree char *json = with_double_quotes(text);

	vm_rig_say(&rig, json, strlen(json));
}

static void begin(void)
{
	struct evidence *evidence;
	struct pb_error err;

	expect_ok(loop_init(&loop, &err), &err);
	expect_ok(evidence_create("evidence", &evidence, &err), &err);
	vm_rig_begin(&rig, &loop, evidence);
	say(HELLO);
}

static void begin_command(void)
{
	begin();
	vm_rig_exec(&rig);
	say(PREPARED);
	say(STARTED);
}

/* Returns the events, which no guest can have spoiled. */
static char *end(void)
{
	struct pb_error err;
	char *events;

	vm_rig_end(&rig);
	expect_ok(evidence_flush(rig.session.evidence, &err), &err);
	events = folder_get("evidence/events.jsonl", NULL);
	evidence_discard(rig.session.evidence);
	loop_free(&loop);
	return events;
}

static void expect_text(const char *text, const char *part)
{
	__autofree char *json = with_double_quotes(part);

	if (!strstr(text, part) && !strstr(text, json))
		fail_msg("'%s' lacks '%s'", text, part);
}

static void what_the_guest_reports_is_marked(void **state)
{
	const struct frame output = { FRAME_DATA, 2, 2 };
	__autofree char *events = NULL;
	const char *exec;

	begin_command();
	say(EVENT("exec", "{'pid':5}"));
	vm_rig_send(&rig, &output, sizeof(output));
	vm_rig_send(&rig, "hi", 2);
	say(ENDED("'status':768,'not_run':0"));
	assert_int_equal(rig.caller.outcome.status, 3);
	assert_false(rig.session.failed);
	events = end();

	expect_text(events, "'cwd':'/w'");
	exec = strchr(events, '\n');
	assert_true(strstr(events, "origin") > exec);
	expect_text(exec, "{'origin':'guest','pid':5,");
	expect_text(exec, "'data':'hi','length':2,'offset':0,'origin':'guest'");
	expect_text(exec, "'origin':'guest','outcome':'exited'");
}

static void a_lie_fails_the_session_and_is_not_recorded(void **state)
{
	static const char *const cases[][2] = {
		{ EVENT("verdict", "{'lie':1}"), "not a guest's to record" },
		{ EVENT("flow", "{'lie':1,'action':'allow'}"), "not a guest's to record" },
		{ EVENT("command", "{'lie':1}"), "not a guest's to record" },
		{ EVENT("exec\\u0000", "{'lie':1}"), "not a guest's to record" },
		{ EVENT("exec", "['lie']"), "not a guest's to record" },
		{ EVENT("exec", "{'lie':1.5}"), "not a guest's to record" },
		{ EVENT("exec", "{'lie':[9007199254740992]}"), "not a guest's to record" },
		{ EVENT("exec", "{'lie':[[[[[[[[[1]]]]]]]]]}"), "not a guest's to record" },
		{ EVENT("exec", "{'lie':1,'seq':0}"), "sets the 'seq'" },
		{ EVENT("exec", "{'lie':1,'origin':'host'}"), "sets the 'origin'" },
		{ EVENT("flow", "{'lie':1,'action':'deny','request':1}"), "sets the 'request'" },
		{ EVENT("flow", "{'lie':1,'action':'deny','by':{'uid':0}}"), "sets the 'by'" },
		{ EVENT("exec", "{'lie':1,'caller':'harness'}"), "sets the 'caller'" },
		{ EVENT("tampering", "{'lie':1,'role':'vmm'}"), "not a guest's to record" },
		{ EVENT("file", "{'lie':1,'class':'passthrough'}"), "not a guest's to record" },
		{ EVENT("counters", "{'lie':1}"), "not a guest's to record" },
		{ EVENT("sandbox", "{'lie':1}"), "not a guest's to record" },
		{ "{'kind':'reply','call':99}", "request that was not made" },
		{ "{'kind':'caller'}", "no Harness has run" },
		{ "{'kind':'approve'}", "no place for the message 'approve'" },
		{ HELLO, "no place for the message 'hello'" },
		{ ENDED("'status':-1,'not_run':0"), "no possible end" },
		{ ENDED("'status':127,'not_run':0"), "no possible end" },
		{ ENDED("'status':0,'not_run':127"), "no possible end" },
		{ ENDED("'status':0,'not_run':1,'error':'lie'"), "no possible end" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *events = NULL;

		begin_command();
		say(EVENT("sandbox", "{}"));
		say(cases[i][0]);
		expect_text(rig.session.failure.text, cases[i][1]);
		assert_null(rig.caller.exec);
		assert_int_equal(rig.caller.outcome.kind, OUTCOME_UNAVAILABLE);
		events = end();
		assert_null(strstr(events, "lie"));
	}
}

static void a_command_that_was_refused_has_no_record(void **state)
{
	__autofree char *events = NULL;

	begin();
	vm_rig_exec(&rig);
	say("{'kind':'reply','call':1,'error':'no user','errno':-2147483648}");
	assert_int_equal(rig.caller.outcome.status, EXIT_SUPERVISOR);
	assert_int_equal(rig.caller.outcome.error.code, EIO);
	assert_false(rig.session.failed);
	events = end();
	assert_string_equal(events, "");
}

static void a_signal_ends_a_command_that_the_guest_has_not_prepared(void **state)
{
	__autofree char *events = NULL;

	begin();
	vm_rig_exec(&rig);
	caller_interrupt(&rig.caller, SIGINT);
	say(PREPARED);
	assert_int_equal(rig.caller.outcome.status, EXIT_SIGNAL_BASE + SIGINT);
	events = end();
	assert_string_equal(events, "");
}

static void a_guest_that_vanishes_ends_its_commands_and_claims_nothing(void **state)
{
	begin_command();
	vm_rig_hang_up(&rig);
	expect_text(rig.caller.outcome.error.text, "the guest is gone");
	vm_take_report(&rig.vm, NULL);
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		assert_false(rig.session.guarantees.of[i].held);
	free(end());
}

static void a_report_cannot_undo_a_finding_or_claim_what_is_the_hosts(void **state)
{
	const struct guarantees *all = &rig.session.guarantees;
	__autojson json_t *report = NULL;
	struct guarantees said = {};

	begin();
	say(EVENT("tampering", "{'count':1}"));
	say(EVENT("lost", "{'count':1}"));
	guarantee_set(&rig.session.guarantees, GUARANTEE_GUARD, false, "the host says no");
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		guarantee_set(&said, i, true, "trust me");
	report = json_pack("{so,sb,s{s{},si}}", "guarantees", guarantees_to_json(&said, KEY_SOFTWARE),
			   "tampering", false, "resource", "roles", "cpu_usec", 1);
	vm_take_report(&rig.vm, report);

	assert_true(rig.session.tampering);
	assert_string_equal(all->of[GUARANTEE_CLOCK].reason, "by the guest's word, trust me");
	assert_true(all->of[GUARANTEE_CLOCK].held);
	assert_false(all->of[GUARANTEE_GUARD].held || all->of[GUARANTEE_NO_LOST_EVENTS].held ||
		     all->of[GUARANTEE_SENDS].held || all->of[GUARANTEE_RECORDING_PROXY].held ||
		     all->of[GUARANTEE_KVM].held || all->of[GUARANTEE_EXCLUSIVE_CORES].held);
	assert_null(json_object_get(rig.session.resource, "cpu_usec"));
	free(end());
}

static void figures_cannot_stop_the_seal_or_pass_for_the_proxys(void **state)
{
	static const char *const cases[][2] = {
		{ "{'resource':{'roles':{'sut':{'cpu_usec':7}}}}", "'cpu_usec':7,'origin':'guest'" },
		{ "{'resource':{'roles':{'sut':1}}}", "gave no figures" },
		{ "{'resource':{'roles':{'vmm':{}}}}", "gave no figures" },
		{ "{'resource':{'roles':{'sut':{'tokens':{'input':1}}}}}", "gave no figures" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autojson json_t *report = record_json(cases[i][0]);
		__autofree char *text = NULL;

		begin();
		vm_take_report(&rig.vm, report);
		tasks_describe(&rig.session);
		text = json_dumps(rig.session.resource, JSON_COMPACT);
		expect_text(text, cases[i][1]);
		assert_null(strstr(text, "proxy"));
		free(end());
	}
}

static void a_harnesss_calls_and_bad_notes_are_the_guests_word(void **state)
{
	static const char *const cases[][2] = {
		{ "command", "{'caller':'harness'}" }, { "call_refused", "{}" },
		{ "note_refused", "{'from':'inside'}" },
	};
	__autojson json_t *own = record_json("{'caller':'operator','from':'outside'}");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autojson json_t *fields = record_json(cases[i][1]);

		vm_mark(cases[i][0], fields);
		assert_non_null(json_object_get(fields, VM_ORIGIN));
	}
	vm_mark("command", own);
	assert_null(json_object_get(own, VM_ORIGIN));
}

static void a_guest_cannot_finish_after_the_time_out(void **state)
{
	begin();
	rig.config.exec.timeout = 1;
	rig.config.exec.has_timeout = true;
	vm_rig_exec(&rig);
	say(PREPARED);
	say(STARTED);
	while (!rig.caller.exec->timed_out)
		loop_wait(&loop, FOREVER);
	say(ENDED("'status':0,'not_run':0"));
	assert_int_equal(rig.caller.outcome.kind, OUTCOME_TIMED_OUT);
	free(end());
}

static void a_guest_that_is_given_up_after_its_report_claims_nothing(void **state)
{
	__autojson json_t *report = NULL;
	struct guarantees said = {};

	guarantee_set(&said, GUARANTEE_CLOCK, true, "trust me");
	report = json_pack("{so,sb}", "guarantees", guarantees_to_json(&said, KEY_SOFTWARE),
			   "probing", true);
	begin();
	say("{'kind':'approve'}");
	vm_take_report(&rig.vm, report);
	assert_false(rig.session.guarantees.of[GUARANTEE_CLOCK].held);
	assert_true(rig.session.probing);
	free(end());
}

static void a_signal_ends_the_wait_for_a_silent_guest(void **state)
{
	struct pb_error err;

	begin();
	raise(SIGINT);
	assert_int_equal(vm_ask_and_wait(&rig.vm, "start", NULL, NULL, &err), -EINTR);
	free(end());

	begin();
	session_wind_up(&rig.session, "stopped");
	raise(SIGINT);
	raise(SIGTERM);
	assert_int_equal(vm_ask_and_wait(&rig.vm, "stop", NULL, NULL, &err), -EINTR);
	free(end());
}

static void a_third_signal_shortens_the_wait_for_a_kill(void **state)
{
	uint64_t full = now_monotonic() + VM_REPLY_LIMIT;

	begin_command();
	while (loop.signals++ < 3)
		caller_interrupt(&rig.caller, SIGINT);
	while (rig.caller.exec)
		loop_wait(&loop, FOREVER);
	assert_true(time_left(full));
	expect_text(rig.caller.outcome.error.text, "did not end command 1");
	free(end());
}

static void arrive(struct link *link, enum frame_type type, int stream, const void *data, size_t len)
{
	evbuffer_add(link->in, &(struct frame){ type, stream, len }, sizeof(struct frame));
	evbuffer_add(link->in, data, len);
}

static void a_harnesss_last_notes_come_with_its_end(void **state)
{
	static const char note[] = "{\"type\":\"score\",\"score\":1,\"task\":\"last\"}\n";
	static char blank[FRAME_DATA_MAX];
	__autofree char *ended = with_double_quotes(ENDED("'status':0,'not_run':0"));
	__autofree char *events = NULL;
	struct link *link;

	memset(blank, '\n', sizeof(blank));
	begin();
	rig.role = PBOX_ROLE_HARNESS;
	vm_rig_exec(&rig);
	say(PREPARED);
	say(STARTED);

	/* The guest may send so much at once, and the host may have read it all. */
	link = rig.vm.link;
	for (int i = 0; i < 16; i++)
		arrive(link, FRAME_DATA, 4, blank, sizeof(blank));
	arrive(link, FRAME_DATA, 4, note, strlen(note));
	arrive(link, FRAME_MESSAGE, 0, ended, strlen(ended));
	vm_rig_send(&rig, &(struct frame){ FRAME_END, 4, 0 }, sizeof(struct frame));
	assert_null(rig.caller.exec);
	notes_drain(&rig.session);
	events = end();
	expect_text(events, "'task':'last'");
}

static void the_end_of_a_pause_does_not_time_out_an_unprepared_command(void **state)
{
	begin();
	rig.config.exec.timeout = 3600 * NSEC_PER_SEC;
	rig.config.exec.has_timeout = true;
	vm_rig_exec(&rig);
	exec_set_paused(rig.caller.exec, false);
	say(EVENT("exec", "{}"));
	say(PREPARED);
	say(STARTED);
	say(ENDED("'status':0,'not_run':0"));
	assert_int_equal(rig.caller.outcome.status, 0);
	free(end());
}

static void a_folder_that_could_not_be_replayed_is_refused(void **state)
{
	__autofree char *events = NULL;

	begin();
	vm_rig_exec(&rig);
	say("{'kind':'reply','call':1,'uid':7,'gid':8,'home':'/h','cwd':'w'}");
	expect_text(rig.session.failure.text, "no user or folder");
	events = end();
	assert_string_equal(events, "");
}

/* A guest in which only the root exists, and each command ends at once. */
static int obey(void *arg, const char *kind, json_t *fields, struct pb_error *err)
{
	const char *cwd = json_string_value(json_object_get(fields, "cwd")) ?: "/";
	json_t *reply = record_json(cwd[1] ? "{'error':'no such folder'}" :
					     "{'uid':0,'gid':0,'home':'/','cwd':'/'}");
	struct link **link = arg;

	xjson_set(reply, "call", json_incref(json_object_get(fields, "call")));
	link_send(*link, "reply", reply);
	if (!strcmp(kind, "launch")) {
		json_t *ended = record_json(ENDED("'status':0,'not_run':0"));

		xjson_set(ended, "id", json_incref(json_object_get(fields, "id")));
		link_send(*link, "ended", ended);
	}
	return 0;
}

static void ignore_break(void *arg, const struct pb_error *why)
{
}

static void a_replay_waits_until_a_command_is_prepared(void **state)
{
	static const struct link_ops ops = { obey, ignore_break, LINK_ORDER_MAX };
	const struct pace pace = { 0, DRIVE_PATIENCE_DEFAULT };
	struct transcript transcript = TRANSCRIPT_INIT;
	struct pb_error err, stuck = {};
	struct index index = {};
	struct link *guest;

	record_make("record", "{}",
		    WORDS("command {'command':1,'argv':['x'],'env':[],'uid':0,'gid':0,'cwd':'/'}",
			  "command {'command':2,'argv':['x'],'env':[],'uid':0,'gid':0,'cwd':'/'}",
			  "command {'command':3,'argv':['x'],'env':[],'uid':0,'gid':0,'cwd':'/no'}"));
	expect_ok(transcript_open(&transcript, "record", NULL, &err) ?:
		  index_build(&index, &transcript, &err), &err);
	begin();
	guest = link_new(loop.base, dup(rig.guest), &ops, &guest);
	expect_ok(drive(&rig.session, &index, &pace, &stuck, &err), &err);
	assert_int_equal(rig.session.commands, 2);
	assert_string_equal(stuck.text, "command 3 could not begin: no such folder");
	link_free(guest);
	index_free(&index);
	transcript_close(&transcript);
	free(end());
}

static void the_guest_gets_its_settings_and_none_of_the_hosts(void **state)
{
	static const char *const given[][2] = {
		{ "name", "s" }, { "net", "off" }, { "pause-on-hold", "" }, { "cpus", "1.5" },
		{ "memory", "100M" }, { "cap-add", "SYS_PTRACE" }, { "clock-resolution", "7ms" },
		{ "clock-start", "2030-01-02T03:04:05.5Z" }, { "allow", "secret.test" },
		{ "share", "/tmp:/secret" }, { "key", "/secret.pem" },
	};
	__cleanup(config_free) struct config host, guest;
	__autojson json_t *sent = NULL, *again = NULL;
	__autofree char *text = NULL;
	struct pb_error err;

	config_init(&host);
	config_init(&guest);
	for (size_t i = 0; i < ARRAY_SIZE(given); i++)
		expect_ok(config_set(&host, setting_find(given[i][0]), given[i][1], &err), &err);
	sent = vm_settings_pack(&host);
	expect_ok(vm_settings_unpack(&guest, sent, &err), &err);
	again = vm_settings_pack(&guest);
	assert_true(json_equal(sent, again));
	assert_true(guest.pause_on_hold && guest.caps == host.caps && guest.cpu_quota == 150000);
	text = json_dumps(sent, 0);
	assert_null(strstr(text, "secret"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(what_the_guest_reports_is_marked),
		folder_test(a_lie_fails_the_session_and_is_not_recorded),
		folder_test(a_command_that_was_refused_has_no_record),
		folder_test(a_signal_ends_a_command_that_the_guest_has_not_prepared),
		folder_test(a_guest_that_vanishes_ends_its_commands_and_claims_nothing),
		folder_test(a_report_cannot_undo_a_finding_or_claim_what_is_the_hosts),
		folder_test(figures_cannot_stop_the_seal_or_pass_for_the_proxys),
		folder_test(a_harnesss_calls_and_bad_notes_are_the_guests_word),
		folder_test(a_guest_cannot_finish_after_the_time_out),
		folder_test(a_guest_that_is_given_up_after_its_report_claims_nothing),
		folder_test(a_signal_ends_the_wait_for_a_silent_guest),
		folder_test(a_third_signal_shortens_the_wait_for_a_kill),
		folder_test(a_harnesss_last_notes_come_with_its_end),
		folder_test(the_end_of_a_pause_does_not_time_out_an_unprepared_command),
		folder_test(a_folder_that_could_not_be_replayed_is_refused),
		folder_test(a_replay_waits_until_a_command_is_prepared),
		cmocka_unit_test(the_guest_gets_its_settings_and_none_of_the_hosts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
