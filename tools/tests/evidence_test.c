// SPDX-License-Identifier: GPL-2.0
/* Writing evidence. */
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "evidence/digest.h"
#include "evidence_fixture.h"
#include "units.h"

/* The example of FIPS 180. */
#define ABC_SHA256	"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static struct pb_error err;

static struct evidence *start(void)
{
	struct evidence *ev;

	expect_ok(evidence_create("ev", &ev, &err), &err);
	return ev;
}

static void finish(struct evidence *ev)
{
	expect_ok(folder_seal(ev, &err), &err);
	evidence_close(ev);
	expect_ok(folder_verify("ev", &err), &err);
}

static void expect_unsealable(struct evidence *ev, int code, const char *why)
{
	expect_error(folder_seal(ev, &err), &err, code, why);
	evidence_close(ev);
	expect_error(folder_verify("ev", &err), &err, EBADMSG, "unsealed");
	folder_remove("ev");
}

static json_t *padded(size_t len)
{
	return json_pack("{s:o}", "pad", json_sprintf("%*s", (int)len, ""));
}

static void events_are_chained(void **state)
{
	char prev[SHA256_HEX_SIZE] = EVIDENCE_NO_PREV;
	time_t before = time(NULL);
	char *log __autofree = NULL;
	int seq = 0;

	folder_make_evidence("ev");
	log = folder_get("ev/events.jsonl", NULL);
	for (char *line = strtok(log, "\n"); line; line = strtok(NULL, "\n")) {
		json_t *event __autojson = NULL;
		uint64_t ns;

		expect_ok(jcs_parse_canonical(line, strlen(line), &event, &err), &err);
		assert_int_equal(jcs_count(json_object_get(event, "seq")), seq++);
		assert_string_equal(jcs_string(json_object_get(event, "prev")), prev);
		expect_ok(pb_parse_time(jcs_string(json_object_get(event, "time")), &ns, &err),
			  &err);
		assert_true(ns >= before * NSEC_PER_SEC);
		expect_ok(digest_of(line, strlen(line), prev, &err), &err);
	}
	assert_int_equal(seq, 3);
}

static void takes_only_a_new_or_empty_folder(void **state)
{
	struct evidence *ev, *second;
	struct stat st;

	folder_put_text("full/.keep", "mine");
	expect_error(evidence_create("full", &ev, &err), &err, ENOTEMPTY, "not empty");
	assert_int_equal(folder_entries("full"), 1);
	expect_error(evidence_create("key.pem", &ev, &err), &err, ENOTDIR, "key.pem");
	expect_error(evidence_create("no/ev", &ev, &err), &err, ENOENT, "no/ev");

	ev = start();
	assert_int_equal(stat("ev", &st), 0);
	assert_int_equal(st.st_mode & 0777, 0700);
	expect_error(evidence_create("ev", &second, &err), &err, ENOTEMPTY, "ev");
	finish(ev);
}

static void discard_undoes_only_its_own_work(void **state)
{
	for (int existed = 0; existed < 2; existed++) {
		char hash[SHA256_HEX_SIZE];
		struct evidence_blob *blob;
		struct evidence *ev;

		assert_true(!existed || !mkdir("ev", 0755));
		ev = start();
		expect_ok(evidence_append(ev, "start", json_object(), &err), &err);
		expect_ok(evidence_write(ev, "config.json", json_object(), &err), &err);
		expect_ok(evidence_put_blob(ev, "abc", 3, hash, &err), &err);
		expect_ok(evidence_blob_open(ev, &blob, &err), &err);
		evidence_discard(ev);
		assert_int_equal(folder_entries("ev"), existed ? 0 : -1);
	}
}

static void blobs_are_stored_once_by_hash(void **state)
{
	struct evidence_blob *first, *second;
	struct evidence *ev = start();
	char hash[SHA256_HEX_SIZE];

	expect_ok(evidence_blob_open(ev, &first, &err), &err);
	expect_ok(evidence_blob_open(ev, &second, &err), &err);
	expect_ok(evidence_blob_write(first, "a", 1, &err), &err);
	expect_ok(evidence_blob_finish(second, hash, &err), &err);
	expect_ok(evidence_sync(ev, &err), &err);
	expect_ok(evidence_blob_write(first, "bc", 2, &err), &err);
	expect_ok(evidence_blob_finish(first, hash, &err), &err);
	assert_string_equal(hash, ABC_SHA256);
	expect_ok(evidence_put_blob(ev, "abc", 3, hash, &err), &err);
	assert_string_equal(hash, ABC_SHA256);
	finish(ev);
	assert_int_equal(folder_entries("ev/blobs"), 2);
	assert_int_equal(access("ev/blobs/" ABC_SHA256, R_OK), 0);
}

static void bytes_survive(void **state)
{
	static char *const clean[] = { "ls", "", NULL };
	static char *const dirty[] = { "ls", "\xff", NULL };

	expect_json(evidence_with_bytes(json_object(), "d", NULL, 0), "{\"d\":\"\"}");
	expect_json(evidence_with_bytes(json_object(), "d", "\0\x1b\u00e9", 4),
		    "{\"d\":\"\\u0000\\u001b\u00e9\"}");
	expect_json(evidence_with_string(json_object(), "d", "\u00e9\xff\xe2\x82"),
		    "{\"d\":\"\u00e9\ufffd\ufffd\ufffd\",\"d_base64\":\"w6n/4oI=\"}");
	expect_json(evidence_with_strings(json_object(), "a", clean), "{\"a\":[\"ls\",\"\"]}");
	expect_json(evidence_with_strings(json_object(), "a", dirty),
		    "{\"a\":[\"ls\",\"\ufffd\"],\"a_base64\":[\"bHM=\",\"/w==\"]}");
	assert_null(evidence_with_string(NULL, "d", "\xff"));
	expect_json(evidence_time(1800000000123456789), "\"2027-01-15T08:00:00.123456789Z\"");
}

static void a_lost_event_prevents_sealing(void **state)
{
	const struct {
		json_t *fields;
		int code;
		const char *why;
	} cases[] = {
		{ NULL, EINVAL, "could not be built" },
		{ json_array(), EINVAL, "could not be built" },
		{ json_pack("{s:i}", "seq", 7), EINVAL, "is named seq" },
		{ json_pack("{s:I}", "ns", 1800000000123456789LL), ERANGE, "too large" },
		{ padded(EVIDENCE_MAX_LINE), EMSGSIZE, "longer than" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct evidence *ev = start();

		expect_error(evidence_append(ev, "bad", cases[i].fields, &err), &err,
			     cases[i].code, cases[i].why);
		expect_unsealable(ev, cases[i].code, cases[i].why);
	}
}

static void documents_cannot_take_other_names(void **state)
{
	static const char *const names[] = {
		"session.json", "manifest.json", "attestation.json", "attestation.dsse.json",
		"blobs", "../out.json", "a/b.json", "",
	};
	struct evidence *ev;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		ev = start();
		evidence_write(ev, names[i], json_object(), &err);
		expect_unsealable(ev, EINVAL, "cannot be named");
	}
	ev = start();
	evidence_write(ev, "events.jsonl", json_object(), &err);
	expect_unsealable(ev, EEXIST, "events.jsonl");
}

/* Lines shorter and longer than the buffer, up to the longest that verify takes. */
static void lines_of_every_size_verify(void **state)
{
	struct evidence *ev = start();
	size_t empty;

	expect_ok(evidence_append(ev, "e", padded(0), &err), &err);
	expect_ok(evidence_flush(ev, &err), &err);
	free(folder_get("ev/events.jsonl", &empty));
	expect_ok(evidence_append(ev, "e", padded(EVIDENCE_MAX_LINE + 1 - empty), &err), &err);
	for (size_t len = (64 << 10) - 2; len < (64 << 10) + 3; len++)
		expect_ok(evidence_append(ev, "e", padded(len - empty), &err), &err);
	finish(ev);
}

static size_t heap_in_use(void)
{
	struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
}

static void memory_does_not_grow_with_the_log(void **state)
{
	struct evidence *ev = start();
	size_t before = heap_in_use();

	for (int i = 0; i < 20000; i++)
		expect_ok(evidence_append(ev, "e", padded(100), &err), &err);
	assert_true(heap_in_use() < before + (256 << 10));
	finish(ev);
}

static int record_and_seal(struct evidence *ev)
{
	char hash[SHA256_HEX_SIZE];

	/* Results are ignored, as a careless caller might. */
	evidence_put_blob(ev, ABC_SHA256, sizeof(ABC_SHA256), hash, &err);
	evidence_append(ev, "e", json_object(), &err);
	for (int i = 0; i < 20; i++)
		evidence_put_blob(ev, &i, sizeof(i), hash, &err);
	return folder_seal(ev, &err);
}

/* A rising limit on file size fails the blob, the log, the guarantees, then the manifest. */
static void a_full_disk_never_yields_a_seal(void **state)
{
	struct rlimit usual, limit;
	int ret, failures = 0;

	signal(SIGXFSZ, SIG_IGN);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
	for (limit = usual, limit.rlim_cur = 32; ; limit.rlim_cur *= 2, failures++) {
		struct evidence *ev = start();

		setrlimit(RLIMIT_FSIZE, &limit);
		ret = record_and_seal(ev);
		setrlimit(RLIMIT_FSIZE, &usual);
		if (!ret) {
			evidence_close(ev);
			break;
		}
		expect_unsealable(ev, EFBIG, "cannot write");
	}
	assert_true(failures > 5);
	expect_ok(folder_verify("ev", &err), &err);
}

static void a_full_disk_leaves_whole_events(void **state)
{
	/* One that is buffered, and one that is too long for that. */
	static const size_t sizes[] = { 2000, 100000 };
	static char text[100000];
	struct rlimit usual, limit;

	signal(SIGXFSZ, SIG_IGN);
	memset(text, 'x', sizeof(text));
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
	limit = (struct rlimit){ 1000, usual.rlim_max };
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		json_t *fields = evidence_with_bytes(json_object(), "data", text, sizes[i]);
		struct evidence *ev = start();
		char *log __autofree = NULL;
		int ret;

		setrlimit(RLIMIT_FSIZE, &limit);
		ret = evidence_append(ev, "kept", json_object(), &err) ?:
		      evidence_append(ev, "torn", fields, &err) ?: evidence_flush(ev, &err);
		setrlimit(RLIMIT_FSIZE, &usual);
		assert_int_equal(ret, -EFBIG);
		log = folder_get("ev/events.jsonl", NULL);
		assert_string_equal(strstr(log, "\"type\""), "\"type\":\"kept\"}\n");
		expect_unsealable(ev, EFBIG, "cannot write");
	}
}

static void a_crash_leaves_flushed_events_unsealed(void **state)
{
	char *log __autofree = NULL;
	pid_t child = fork();
	int status;

	if (!child) {
		struct evidence *ev;

		if (!evidence_create("ev", &ev, &err) &&
		    !evidence_append(ev, "kept", json_object(), &err) && !evidence_flush(ev, &err))
			raise(SIGKILL);
		_exit(1);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status));
	log = folder_get("ev/events.jsonl", NULL);
	assert_non_null(strstr(log, "\"type\":\"kept\"}\n"));
	expect_error(folder_verify("ev", &err), &err, EBADMSG, "unsealed");
}

/* At Tier 0 the command can reach the folder. */
static void changes_by_others_are_not_signed(void **state)
{
	static const char *const paths[] = { "ev/config.json", "ev/planted.json" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct evidence *ev = start();

		expect_ok(evidence_write(ev, "config.json", json_object(), &err), &err);
		folder_put_text(paths[i], "[]");
		expect_ok(folder_seal(ev, &err), &err);
		evidence_close(ev);
		expect_error(folder_verify("ev", &err), &err, EBADMSG, paths[i] + strlen("ev/"));
		folder_remove("ev");
	}
}

static void sealing_is_final_and_needs_whole_blobs(void **state)
{
	struct evidence *ev = start();
	struct evidence_blob *blob;

	expect_ok(evidence_blob_open(ev, &blob, &err), &err);
	expect_unsealable(ev, EBUSY, "unfinished");

	ev = start();
	expect_ok(folder_seal(ev, &err), &err);
	expect_error(evidence_append(ev, "late", json_object(), &err), &err, EROFS, "sealed");
	expect_error(folder_seal(ev, &err), &err, EROFS, "sealed");
	evidence_close(ev);
	expect_ok(folder_verify("ev", &err), &err);
}

static void session_has_the_twelve_fields(void **state)
{
	struct guarantees nothing = {};
	struct evidence_session session = {
		.id = "name", .sut_id = "sut", .harness_id = "harness", .tier = 2,
		.logical = true, .resource = true, .probing_detected = true,
		.claim_sha256 = ABC_SHA256, .measured_unix = 5, .valid_through_unix = 6,
		.guarantees = &nothing,
	};
	struct jcs_text text __cleanup(jcs_text_release) = {};
	struct evidence *ev;

	/* "logical" is false, as nothing says that no event was lost. */
	expect_ok(attested_encode(&session, EVIDENCE_NO_PREV, &text, &err), &err);
	expect_json(json_loadb(text.data, text.len, 0, NULL),
		    "{\"arl_claim_sha256_hex\":\"" ABC_SHA256 "\",\"harness_id\":\"harness\","
		    "\"measured_unix\":5,\"probing_detected\":true,\"replayable\":false,"
		    "\"session_id\":\"name+sha256:" EVIDENCE_NO_PREV "\","
		    "\"supervisor_id\":\"pbox " PBOX_VERSION "\",\"sut_id\":\"sut\","
		    "\"tampering_detected\":false,"
		    "\"telemetry\":{\"logical\":false,\"physical\":false,\"resource\":true},"
		    "\"tier\":\"Tier2\",\"valid_through_unix\":6}");

	session.tier = 4;
	ev = start();
	evidence_seal(ev, &session, folder_key, &err);
	expect_unsealable(ev, EBADMSG, "\"tier\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(events_are_chained),
		folder_test(takes_only_a_new_or_empty_folder),
		folder_test(discard_undoes_only_its_own_work),
		folder_test(blobs_are_stored_once_by_hash),
		cmocka_unit_test(bytes_survive),
		folder_test(a_lost_event_prevents_sealing),
		folder_test(documents_cannot_take_other_names),
		folder_test(lines_of_every_size_verify),
		folder_test(memory_does_not_grow_with_the_log),
		folder_test(a_full_disk_never_yields_a_seal),
		folder_test(a_full_disk_leaves_whole_events),
		folder_test(a_crash_leaves_flushed_events_unsealed),
		folder_test(changes_by_others_are_not_signed),
		folder_test(sealing_is_final_and_needs_whole_blobs),
		folder_test(session_has_the_twelve_fields),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
