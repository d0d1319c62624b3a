// SPDX-License-Identifier: GPL-2.0
/* What a bundle counts and attests, and what it refuses. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "bundle/bundle.h"
#include "bundle_fixture.h"
#include "evidence/retention.h"
#include "session/alloc.h"

#define PLANNED	(&(struct bundle_order){ .plan = "plan" })

static struct appraisal result;
static const struct evidence_session *const attested = &result.verified.attested.session;
static struct pb_error err;

static int leave(void **state)
{
	appraisal_release(&result);
	return folder_leave(state);
}

#define bundle_test(fn)	cmocka_unit_test_setup_teardown(fn, folder_enter, leave)

static void judge(unsigned int level)
{
	appraisal_release(&result);
	expect_ok(appraise("out", NULL, level, &result, &err), &err);
}

static void bundle_up(const char *folders, const struct bundle_order *order)
{
	if (!access("out", F_OK))
		folder_remove("out");
	expect_ok(make_bundle(folders, order, &err), &err);
	judge(0);
}

static void expect_refused(const char *folders, const struct bundle_order *order, int code,
			   const char *why)
{
	expect_error(make_bundle(folders, order, &err), &err, code, why);
	assert_int_equal(folder_entries("out"), -1);
}

static void expect_field(const char *key, const char *json)
{
	expect_json(json_incref(json_object_get(result.bundle, key)), json);
}

static json_int_t figure(const char *part, const char *key)
{
	const json_t *value = json_object_get(json_object_get(result.bundle, part), key);

	return json_is_integer(value) ? json_integer_value(value) : -1;
}

static void expect_column(const json_t *rows, const char *key, const char *json)
{
	json_t *column = json_array();

	for (size_t i = 0; i < json_array_size(rows); i++)
		json_array_append(column,
				  json_object_get(json_array_get(rows, i), key) ?: json_null());
	expect_json(column, json);
}

static void expect_tasks(const char *key, const char *json)
{
	expect_column(json_object_get(result.bundle, "tasks"), key, json);
}

static void expect_gates(unsigned int level, const char *gates, const char *sessions)
{
	judge(level);
	expect_column(result.failed, "gate", gates);
	expect_column(result.failed, "sessions", sessions);
}

static void failures_retries_and_gaps_are_counted(void **state)
{
	make_session("s1", "a", .status = 1);
	make_session("s2", "b");
	make_session("s3", "a");
	make_session("extra", .claim = "c");
	folder_put_text("plan", "a\nb\ngone\n");
	bundle_up("extra s3 s2 s1", PLANNED);
	expect_tasks("task", "[\"a\",\"b\",\"a\",\"extra\"]");
	expect_tasks("attempt", "[1,1,2,1]");
	expect_tasks("outcome", "[\"failure\",\"success\",\"success\",\"success\"]");
	expect_tasks("session", "[0,1,2,3]");
	expect_field("counts", "{\"attempts\":4,\"disqualified\":0,\"failed\":1,\"missing\":1,"
		     "\"planned\":3,\"retries\":1,\"run\":3,\"solved\":3,\"solved_first\":2,"
		     "\"succeeded\":3,\"unknown\":0,\"unplanned\":1,\"unsealed\":0}");
	expect_field("missing", "[\"gone\"]");
	expect_field("unplanned", "[\"extra\"]");
	expect_gates(0, "[]", "[]");
	expect_gates(1, "[\"claim\",\"plan.missing\",\"plan.unplanned\"]", "[null,null,null]");

	bundle_up("extra", NULL);
	assert_int_equal(figure("counts", "missing"), -1);
	expect_gates(3, "[]", "[]");
}

static void a_harness_names_the_tasks(void **state)
{
	static const char tasks[] =
		"{\"tasks\":[{\"task\":\"a\",\"ended\":true,\"outcome\":\"success\",\"score\":0.5,"
		"\"wall_usec\":7},{\"task\":\"b\",\"ended\":true},"
		"{\"task\":\"a\",\"ended\":false}]}";

	make_session("s", "ignored", .resource = tasks, .physical = "{\"shared\":true,\"tasks\":["
		     "{\"task\":\"a\",\"energy_uj\":10},{\"task\":\"b\",\"energy_uj\":13,"
		     "\"overlapped\":true},"
		     "{\"task\":\"a\",\"energy_uj\":{\"unavailable\":\"x\"}}]}");
	make_session("two", .event = "exit");
	bundle_up("s two", NULL);
	expect_tasks("outcome", "[\"success\",\"unknown\",\"unfinished\",\"unknown\"]");
	expect_tasks("score", "[0.5,null,null,null]");
	expect_tasks("energy_uj", "[10,13,{\"unavailable\":\"x\"},{\"unavailable\":\"no meter\"}]");
	expect_field("energy", "{\"count\":2,\"deviation_uj\":2,\"mean_uj\":12,\"overlapped\":1,"
		     "\"shared\":true,\"total_uj\":23,\"unmeasured\":2}");
	assert_int_equal(figure("counts", "failed"), 1);

	/* The session's total is no figure for one of its tasks. */
	make_session("whole", .resource = tasks, .energy_uj = 99);
	bundle_up("whole", NULL);
	assert_int_equal(figure("energy", "count"), 0);
	assert_int_equal(figure("energy", "total_uj"), -1);

	folder_remove("out");
	make_session("odd", .resource = tasks, .physical = "{\"tasks\":[{\"task\":\"b\"}]}");
	expect_refused("odd", NULL, EBADMSG, "odd/physical.json: task 1 is not");
}

/* Task N takes N joules, whose sample deviation is the root of 100 * 101 / 12. */
static void a_hundred_tasks_in_a_hundred_sessions(void **state)
{
	char folders[512], plan[512], *end = folders;

	for (int n = 1; n <= 100; n++) {
		const char *name = end + (n > 1);

		end += sprintf(end, n > 1 ? " t%d" : "t%d", n);
		make_session(name, .status = !(n % 10), .energy_uj = n * 1000000LL, .claim = "c");
	}
	for (size_t i = 0; i <= strlen(folders); i++)
		plan[i] = folders[i] == ' ' ? '\n' : folders[i];
	folder_put_text("plan", plan);
	bundle_up(folders, PLANNED);
	assert_int_equal(figure("counts", "run"), 100);
	assert_int_equal(figure("counts", "failed"), 10);
	expect_field("energy", "{\"count\":100,\"deviation_uj\":29011492,\"mean_uj\":50500000,"
		     "\"overlapped\":0,\"shared\":false,\"total_uj\":5050000000,\"unmeasured\":0}");
	expect_gates(3, "[]", "[]");

	bundle_up(folders + strlen("t1 "), PLANNED);
	expect_gates(3, "[\"plan.missing\"]", "[null]");
}

static void energy_is_exact_or_unavailable(void **state)
{
	make_session("a", .energy_uj = (1LL << 52) - 1);
	make_session("b", .energy_uj = (1LL << 52) - 11);
	make_session("c", .energy_uj = 12);
	bundle_up("a", NULL);
	assert_int_equal(figure("energy", "mean_uj"), (1LL << 52) - 1);
	assert_int_equal(figure("energy", "deviation_uj"), -1);
	bundle_up("a b", NULL);
	assert_int_equal(figure("energy", "deviation_uj"), 7);
	bundle_up("a b c", NULL);
	assert_int_equal(figure("energy", "total_uj"), -1);
}

static void it_attests_the_weakest(void **state)
{
	make_session("a", .tier = 3, .later = 50, .sut = "m");
	make_session("b", .tier = 2, .later = 70, .sut = "m", .lacks = 1 << GUARANTEE_CLOCK);
	bundle_up("a b", NULL);
	assert_int_equal(attested->tier, 2);
	assert_string_equal(attested->sut_id, "m");
	assert_int_equal(attested->measured_unix, SKETCH_MEASURED + 50);
	assert_int_equal(attested->valid_through_unix, SKETCH_VALID + 50);
	assert_int_equal(result.retained_until, retention_end(3, SKETCH_MEASURED + 50));
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		assert_int_equal(attested->guarantees->of[i].held, i != GUARANTEE_CLOCK);
	assert_string_equal(attested->guarantees->of[GUARANTEE_CLOCK].reason,
			    "sessions/b: so it was");
	expect_gates(7, "[\"claim\",\"key\",\"key\",\"tier\",\"guarantee.clock\"]",
		     "[null,null,[\"sessions/a\",\"sessions/b\"],"
		     "[\"sessions/b\"],[\"sessions/b\"]]");

	bundle_up("a b", &(struct bundle_order){ .valid_for = 9 });
	assert_int_equal(attested->valid_through_unix, SKETCH_MEASURED + 59);
	bundle_up("a b", &(struct bundle_order){ .valid_for = SKETCH_VALID });
	assert_int_equal(attested->valid_through_unix, SKETCH_VALID + 50);
}

static void systems_that_differ_fail_a_gate(void **state)
{
	make_session("a", .sut = "m", .claim = "c");
	make_session("other", .sut = "n", .claim = "c");
	bundle_up("a other", NULL);
	assert_string_equal(attested->sut_id, "");
	expect_field("mixed", "[\"sut\"]");
	expect_gates(1, "[\"sut\"]", "[null]");
}

static void a_claim_covers_only_sessions_that_attest_no_other(void **state)
{
	const struct bundle_order claimed = { .claim = "claim" };

	folder_put_text("claim", "ours");
	make_session("none");
	make_session("ours", .claim = "ours");
	make_session("theirs", .claim = "theirs");
	expect_refused("ours theirs", &claimed, EBADMSG, "theirs/session.json: it attests another");
	bundle_up("ours theirs", NULL);
	expect_gates(1, "[\"claim\"]", "[null]");
	bundle_up("none ours", NULL);
	expect_gates(1, "[\"claim\"]", "[null]");
	bundle_up("none ours", &claimed);
	expect_gates(1, "[]", "[]");
}

static void every_signer_must_be_trusted(void **state)
{
	uint8_t keys[2 * KEY_PUBLIC_SIZE];
	struct signing_key *other;

	expect_ok(key_create("other.pem", &other, &err), &err);
	memcpy(keys, key_public(other), KEY_PUBLIC_SIZE);
	memcpy(keys + KEY_PUBLIC_SIZE, key_public(folder_key), KEY_PUBLIC_SIZE);
	make_session("a");
	make_session("b", .key = other);
	key_close(other);
	bundle_up("a b", NULL);
	expect_field("mixed", "[\"signer\"]");
	expect_error(appraise_folder("out", &err), &err, EBADMSG,
		     "sessions/b/attestation.json: signed by another key");
	appraisal_release(&result);
	expect_error(appraise("out", &(struct signers){ keys, 1 }, 0, &result, &err), &err, EBADMSG,
		     "attestation.json: signed by another key");
	appraisal_release(&result);
	expect_ok(appraise("out", &(struct signers){ keys, 2 }, 0, &result, &err), &err);
}

static void a_disqualified_session_disqualifies(void **state)
{
	make_session("a");
	make_session("b", .tampering = true);
	make_session("c", .unsealed = true, .event = "tampering");
	bundle_up("a b", NULL);
	expect_tasks("outcome", "[\"success\",\"disqualified\"]");
	assert_true(attested->tampering_detected);
	expect_gates(0, "[\"tampering\"]", "[[\"sessions/b\"]]");
	bundle_up("a c", NULL);
	assert_true(attested->tampering_detected);
	expect_gates(0, "[\"tampering\"]", "[[\"sessions/c\"]]");
}

static void a_crash_is_counted_and_never_trusted(void **state)
{
	make_session("crash", "a", .unsealed = true);
	make_session("again", "a", .energy_uj = 4, .claim = "c");
	folder_replace("crash/events.jsonl", "\"exit\"}\n", "\"ex");
	assert_int_equal(mkdir("crash/blobs", 0700), 0);
	expect_refused("crash", NULL, EBADMSG, "none is sealed");
	bundle_up("again crash", NULL);
	expect_tasks("outcome", "[\"unsealed\",\"success\"]");
	expect_tasks("attempt", "[1,2]");
	assert_int_equal(figure("counts", "failed"), 1);
	assert_false(attested->logical || attested->physical || attested->replayable);
	assert_false(attested->guarantees->of[GUARANTEE_FILES].held);
	expect_gates(0, "[]", "[]");
	expect_gates(1, "[\"sealed\"]", "[[\"sessions/crash\"]]");

	/* A session that has lost its seal has lost its result. */
	make_session("stripped", .energy_uj = 9);
	assert_int_equal(unlink("stripped/attestation.json"), 0);
	folder_put_text("early/events.jsonl", "");
	folder_put_text("early/config.json", "{\"sett");
	bundle_up("again stripped early", NULL);
	expect_tasks("task", "[\"early\",\"a\",\"stripped\"]");
	assert_int_equal(figure("counts", "succeeded"), 1);
	assert_int_equal(figure("energy", "total_uj"), 4);
}

static void bad_folders_are_refused(void **state)
{
	make_session("a");
	make_session("b");
	expect_ok(make_bundle("a", &(struct bundle_order){ .path = "old" }, &err), &err);
	expect_refused("a b ./a/", NULL, EBADMSG, "a-0123456789abcdef is there twice");
	expect_refused("a old/sessions/a", NULL, EBADMSG, "twice");
	assert_int_equal(unlink("old/sessions/a/attestation.json"), 0);
	expect_refused("a old/sessions/a", NULL, EBADMSG, "twice");
	expect_refused("a old", NULL, EINVAL, "old: it is a bundle");
	assert_int_equal(unlink("old/bundle.json") ?: unlink("old/attestation.json"), 0);
	expect_refused("a old", NULL, EINVAL, "old: it is a bundle");
	expect_refused("a old/sessions", NULL, ENOENT, "has no events.jsonl");
	expect_refused("a absent", NULL, ENOENT, "absent: cannot open");
	expect_refused("a", &(struct bundle_order){ .path = "a/out" }, EINVAL, "inside it");
	expect_refused("a", &(struct bundle_order){ .path = "b" }, ENOTEMPTY, "not empty");
	expect_refused("a", PLANNED, ENOENT, "--plan: cannot read plan");
	expect_refused("a", &(struct bundle_order){ .claim = "/dev/null" }, EINVAL, "is empty");
	expect_refused("a", &(struct bundle_order){ .plan = "b" }, EINVAL, "not a file");

	assert_int_equal(mkfifo("b/pipe", 0600), 0);
	expect_refused("a b", NULL, EBADMSG, "b: pipe: not a regular file");
	assert_int_equal(unlink("b/pipe") ?: symlink("../key.pem", "b/link"), 0);
	expect_refused("a b", NULL, EBADMSG, "b: link: not a regular file");
	assert_int_equal(unlink("b/link") ?: mkdir("b/empty", 0700), 0);
	expect_refused("a b", NULL, EBADMSG, "b: empty: an empty folder");
	assert_int_equal(rmdir("b/empty"), 0);
	folder_replace("b/resource.json", "5", "6");
	expect_refused("a ./b", NULL, EBADMSG, "./b/resource.json: its hash");
	expect_ok(appraise_folder("a", &err), &err);
}

static void names_are_made_portable_and_distinct(void **state)
{
	const char *const files[] = { "x/.a b.txt", "x/log.txt", "y/LOG.txt", NULL };
	const json_t *attachments;

	for (size_t i = 0; files[i]; i++)
		folder_put_text(files[i], files[i]);
	make_session("x/ev");
	make_session("y/ev");
	bundle_up("x/ev y/ev", &(struct bundle_order){ .attachments = files });
	expect_column(json_object_get(result.bundle, "sessions"), "path",
		      "[\"sessions/ev\",\"sessions/ev-2\"]");
	attachments = json_object_get(result.bundle, "attachments");
	assert_int_equal(json_object_size(attachments), 3);
	assert_non_null(json_object_get(attachments, "attachments/_a_b.txt"));
	assert_non_null(json_object_get(attachments, "attachments/LOG-2.txt"));
}

static void the_signer_cannot_improve_on_the_sessions(void **state)
{
	static const struct {
		const char *path, *old, *new, *why;
	} cases[] = {
		{ "bundle.json", "\"failed\":1", "\"failed\":0", "bundle.json: \"counts\"" },
		{ "bundle.json", "\"failure\"", "\"success\"", "bundle.json: \"tasks\"" },
		{ "bundle.json", "\"task\":\"a\"", "\"task\":\"c\"", "bundle.json: \"tasks\"" },
		{ "bundle.json", "\"mean_uj\":3", "\"mean_uj\":2", "bundle.json: \"energy\"" },
		{ "bundle.json", "[\"c\"]", "[]", "bundle.json: \"missing\"" },
		{ "bundle.json", "\"format\":1", "\"format\":0", "bundle.json: \"format\"" },
		{ "bundle.json", "{", "{\"a\":1,", "bundle.json: it has a field" },
		{ "plan.txt", "c\n", "", "bundle.json: \"counts\"" },
		{ "plan.txt", "c\n", "a\n", "plan.txt: line 3" },
		{ "session.json", "Tier1", "Tier2", "session.json: \"tier\"" },
		{ "session.json", "sut_id\":\"", "sut_id\":\"m", "session.json: \"sut_id\"" },
		{ "session.json", "1900000000", "1900000001", "session.json: \"valid_through" },
		{ "session.json", "1800000000", "1800000001", "session.json: \"measured_unix\"" },
		{ "session.json", "hex\":\"", "hex\":\"" EVIDENCE_NO_PREV, "session.json: \"arl_" },
		{ "guarantees.json", "false,\"re", "true,\"re", "guarantees.json: \"kvm\"" },
		{ "sessions/b/resource.json", "5", "4", "sessions/b/resource.json: its hash" },
		{ "sessions/b/session.json", "Tier1", "Tier2", "sessions/b/session.json: its" },
	};

	make_session("a", .tier = 2, .energy_uj = 2);
	make_session("b", .tier = 1, .energy_uj = 4, .status = 1, .lacks = 1 << GUARANTEE_KVM);
	folder_put_text("plan", "a\nb\nc\n");
	bundle_up("a b", PLANNED);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *path = xasprintf("out/%s", cases[i].path);
		__autofree char *good = folder_get(path, NULL);

		folder_replace(path, cases[i].old, cases[i].new);
		folder_sign_again("out");
		expect_error(appraise_folder("out", &err), &err, EBADMSG, cases[i].why);
		folder_put_text(path, good);
		folder_sign_again("out");
		expect_ok(appraise_folder("out", &err), &err);
	}
	folder_replace("out/bundle.json", "\"format\":1", "\"format\":2");
	folder_sign_again("out");
	expect_error(appraise_folder("out", &err), &err, ENOTSUP, "format 2 is newer");
}

/* First as anyone could, then with the bundle's key. */
static void expect_shown_up(const char *unsigned_why, const char *signed_why)
{
	expect_error(appraise_folder("out", &err), &err, EBADMSG, unsigned_why);
	folder_sign_again("out");
	expect_error(appraise_folder("out", &err), &err, EBADMSG, signed_why);
	bundle_up("a b", NULL);
}

static void a_dropped_swapped_or_repeated_session_shows(void **state)
{
	make_session("a");
	make_session("b", .status = 1);
	make_session("better", "b");
	bundle_up("a b", NULL);

	folder_remove("out/sessions/b");
	expect_shown_up("sessions/b/", "bundle.json: \"sessions\"");

	folder_remove("out/sessions/b");
	assert_int_equal(rename("better", "out/sessions/b"), 0);
	expect_shown_up("sessions/b/attestation.json", "bundle.json: \"sessions\"");

	assert_int_equal(renameat2(AT_FDCWD, "out/sessions/a", AT_FDCWD, "out/sessions/b",
				   RENAME_EXCHANGE), 0);
	expect_shown_up("/attestation.json: its hash", "bundle.json: \"sessions\"");

	assert_int_equal(unlink("out/sessions/b/attestation.json"), 0);
	expect_shown_up("sessions/b/attestation.json: missing", "bundle.json: \"sessions\"");

	expect_ok(make_bundle("a", &(struct bundle_order){ .path = "copy" }, &err), &err);
	assert_int_equal(rename("copy/sessions/a", "out/sessions/c"), 0);
	expect_shown_up("sessions/c: not a session", "is there twice");
}

static void expect_plan(const char *text, size_t len, const char *expected)
{
	__autojson json_t *names = NULL;
	json_t *list = json_array(), *line;
	const char *name;

	expect_ok(bundle_parse_plan(text, len, &names, &err), &err);
	json_object_foreach(names, name, line)
		json_array_append_new(list, json_string(name));
	expect_json(list, expected);
}

static void plans_are_read_as_people_save_them(void **state)
{
	static const char *const same[] = {
		"\xc3\xa9 b\n7", "\xef\xbb\xbf\xc3\xa9 b\r\n7\r\n", "\xc3\xa9 b\r7\r",
		"# two tasks\n\n \xc3\xa9 b\t\n#\n7\xc2\xa0\n\n", "\"\xc3\xa9 b\"\n\"7\"\n",
		"{\"task\": \"\\u00e9 b\", \"id\": 1}\r\n\r\n{\"id\": 7.0, \"input\": [1]}",
		"// today\n```jsonl\n{\"id\":\"\xc3\xa9 b\"}\n{\"id\":7}\n```\n",
		"[\n  \"\xc3\xa9 b\",\n  {\"id\": 7}\n]\n",
	};
	static const char *const bad[][2] = {
		{ "", "names no task" }, { "[]", "names no task" },
		{ "a\r\nb\r\na", "line 3: 'a' is at 1 too" },
		{ "Tasks\n{\"id\":1}", "line 2: give a name on every line" },
		{ "a\n\xe9", "line 2: it is not UTF-8" },
		{ "{\"id\":1}\n{\"name\":\"a\"}", "line 2: it needs a \"task\"" },
		{ "{\"id\":1.5}", "whole number" }, { "{\"id\":\"\"}", "1 to 256 bytes" },
		{ "{\n\"id\":1\n}", "line 1: malformed JSON" }, { "[1,null]", "item 2" },
		{ "\xff\xfez", "UTF-16" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		expect_plan(same[i], strlen(same[i]), "[\"\xc3\xa9 b\",\"7\"]");
	expect_plan("\xff\xfe\xe9\0\r\0\n\0\x37\0", 10, "[\"\xc3\xa9\",\"7\"]");
	expect_plan("[x] a\n#1\nb [y]", 14, "[\"[x] a\",\"#1\",\"b [y]\"]");
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		__autojson json_t *names = NULL;

		expect_error(bundle_parse_plan(bad[i][0], strlen(bad[i][0]), &names, &err), &err,
			     EBADMSG, bad[i][1]);
	}
}

/* Bundles outlive the pbox that made them, so this one is never changed. */
static void format_1_verifies(void **state)
{
	expect_ok(appraise("tools/tests/samples/bundle-1", NULL, 3, &result, &err), &err);
	expect_tasks("task", "[\"sort\",\"sort\",\"add\",\"sort\",\"parse\"]");
	expect_tasks("outcome", "[\"failure\",\"unsealed\",\"success\",\"success\",\"failure\"]");
	expect_column(result.failed, "gate", "[\"plan.missing\",\"sealed\"]");
	appraisal_release(&result);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		bundle_test(failures_retries_and_gaps_are_counted),
		bundle_test(a_harness_names_the_tasks),
		bundle_test(a_hundred_tasks_in_a_hundred_sessions),
		bundle_test(energy_is_exact_or_unavailable),
		bundle_test(it_attests_the_weakest),
		bundle_test(systems_that_differ_fail_a_gate),
		bundle_test(a_claim_covers_only_sessions_that_attest_no_other),
		bundle_test(every_signer_must_be_trusted),
		bundle_test(a_disqualified_session_disqualifies),
		bundle_test(a_crash_is_counted_and_never_trusted),
		bundle_test(bad_folders_are_refused),
		bundle_test(names_are_made_portable_and_distinct),
		bundle_test(the_signer_cannot_improve_on_the_sessions),
		bundle_test(a_dropped_swapped_or_repeated_session_shows),
		cmocka_unit_test(plans_are_read_as_people_save_them),
		cmocka_unit_test(format_1_verifies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
