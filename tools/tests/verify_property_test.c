// SPDX-License-Identifier: GPL-2.0
/* Whatever is done to a session's folder or to a bundle, verify fails and names the file. */
#include <ftw.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "bundle_fixture.h"
#include "evidence/jcs.h"
#include "evidence/lookahead.h"
#include "evidence/skim.h"
#include "session/alloc.h"
#include "session/fs.h"

#define FILES_MAX	64
#define EDITS_A_FILE	24

enum edit { CHANGE, ADD, REMOVE, CUT, SWAP, ROTATE, EDIT_COUNT };

static char *files[FILES_MAX];
static size_t nr_files;
static uint64_t seed;
static struct pb_error err;

static size_t below(size_t limit)
{
	return seeded_next(&seed) % limit;
}

static int note_file(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	if (type == FTW_F && nr_files < FILES_MAX)
		files[nr_files++] = xstrdup(path + strlen("./"));
	return nr_files == FILES_MAX;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int enter(const char *folder)
{
	seed = strtoull(getenv("PBOX_SEED") ?: "0", NULL, 10) ?: 6;
	if (chdir(folder) || nftw(".", note_file, 16, FTW_PHYS))
		return -1;
	qsort(files, nr_files, sizeof(*files), by_name);
	return appraise_folder(".", &err);
}

static int enter_session(void **state)
{
	if (folder_enter(state))
		return -1;
	make_session("a", .claim = "a claim");
	return enter("a");
}

static int enter_bundle(void **state)
{
	const struct bundle_order order = {
		.plan = "plan", .claim = "claim", .attachments = (const char *[]){ "plan", NULL },
	};

	if (folder_enter(state))
		return -1;
	folder_put_text("plan", "a\nb\n");
	folder_put_text("claim", "a claim");
	make_session("a", .claim = "a claim");
	make_session("crash", "b", .unsealed = true);
	make_session("b", .energy_uj = 3);
	return make_bundle("a crash b", &order, &err) ?: enter("out");
}

static int leave(void **state)
{
	while (nr_files)
		free(files[--nr_files]);
	return folder_leave(state);
}

static bool blames(const char *path)
{
	return !strncmp(err.text, path, strlen(path)) && err.text[strlen(path)] == ':';
}

/* @other may be at fault just as well, or is NULL. */
static void expect_blamed(const char *path, const char *other)
{
	int ret = appraise_folder(".", &err);

	if (ret != -EBADMSG || !(blames(path) || (other && blames(other))))
		fail_msg("%s: got %d \"%s\"", path, ret, ret ? err.text : "");
}

/* @bad starts as a copy of @good, with room for one more byte.  Returns its length. */
static size_t edit(enum edit kind, char *bad, const char *good, size_t len)
{
	size_t at = below(len), other = below(len);

	switch (kind) {
	case CHANGE:
		bad[at] = (char)(good[at] ^ (1 + below(255)));
		return len;
	case ADD:
		at = below(len + 1);
		bad[at] = (char)below(256);
		memcpy(bad + at + 1, good + at, len - at);
		return len + 1;
	case REMOVE:
		memcpy(bad + at, good + at + 1, len - at - 1);
		return len - 1;
	case CUT:
		return at;
	case SWAP:
		bad[at] = good[other];
		bad[other] = good[at];
		return len;
	default:
		memcpy(mempcpy(bad, good + at, len - at), good, at);
		return len;
	}
}

static void bytes_cannot_change(void **state)
{
	for (size_t f = 0; f < nr_files; f++) {
		size_t len, bad_len;
		__autofree char *good = folder_get(files[f], &len), *bad = must(malloc(len + 1));

		for (int i = 0; i < EDITS_A_FILE; i++) {
			do
				bad_len = edit(i % EDIT_COUNT, memcpy(bad, good, len), good, len);
			while (bad_len == len && !memcmp(bad, good, len));
			folder_put(files[f], bad, bad_len);
			/* Nobody can tell a changed hash from a changed session.json. */
			expect_blamed(files[f], strcmp(files[f], EVIDENCE_ATTESTATION) ? NULL :
				      EVIDENCE_SESSION);
			assert_non_null(strstr(err.text, files[f]));
		}
		folder_put(files[f], good, len);
	}
	expect_ok(appraise_folder(".", &err), &err);
}

static void files_cannot_come_or_go(void **state)
{
	for (size_t f = 0; f < nr_files; f++) {
		__autofree char *twin = xasprintf("%s.%zu", files[f], below(1000));

		assert_int_equal(rename(files[f], "../moved"), 0);
		expect_blamed(files[f], NULL);
		assert_int_equal(rename("../moved", twin), 0);
		expect_blamed(files[f], twin);
		assert_int_equal(link(twin, files[f]), 0);
		expect_blamed(twin, NULL);
		assert_int_equal(unlink(twin) ?: mkdir(twin, 0700), 0);
		expect_blamed(twin, NULL);
		assert_int_equal(rmdir(twin), 0);
	}
	expect_ok(appraise_folder(".", &err), &err);
}

static void exchange(const char *a, const char *b)
{
	assert_int_equal(renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE), 0);
}

/* Each with the others of its name, which are the likeliest to pass, and with some at random. */
static void files_cannot_change_places(void **state)
{
	for (size_t f = 0; f < nr_files; f++) {
		for (size_t g = 0; g < f; g++) {
			__autofree char *one = folder_get(files[f], NULL);
			__autofree char *other = folder_get(files[g], NULL);

			if (!strcmp(one, other) ||
			    (strcmp(basename(files[f]), basename(files[g])) && below(f) > 2))
				continue;
			exchange(files[f], files[g]);
			assert_int_equal(appraise_folder(".", &err), -EBADMSG);
			if (!strstr(err.text, EVIDENCE_ATTESTATION) ||
			    (strcmp(files[f], EVIDENCE_ATTESTATION) &&
			     strcmp(files[g], EVIDENCE_ATTESTATION)))
				expect_blamed(files[f], files[g]);
			exchange(files[f], files[g]);
		}
	}
	expect_ok(appraise_folder(".", &err), &err);
}

/* The short way through a log must take nothing that the long way refuses, or reads otherwise. */
static bool skims(const char *line, size_t len)
{
	__autofree char *exact = memcpy(must(malloc(len + 1)), line, len);
	__autojson json_t *event = NULL;
	struct event_head head;

	exact[len] = '\n';
	if (!skim_event(exact, len, &head))
		return false;
	expect_ok(jcs_parse(exact, len, &event, &err), &err);
	assert_int_equal(jcs_count(json_object_get(event, "seq")), head.seq);
	assert_int_equal(json_string_length(json_object_get(event, "type")), head.type_len);
	assert_memory_equal(jcs_string(json_object_get(event, "type")), head.type, head.type_len);
	assert_int_equal(json_string_length(json_object_get(event, "prev")), SHA256_HEX_SIZE - 1);
	assert_memory_equal(jcs_string(json_object_get(event, "prev")), head.prev, 64);
	return true;
}

static void skimming_agrees_with_parsing(void **state)
{
	static const char good[] =
		"{\"a\":[0,-1.50,true,false,null,[],{}],\"aa\":{\"seq\":\"x\",\"sex\":1},"
		"\"ab\":\"\\\"\\\\\\n\\u001f\xc3\xa9\xf0\x9f\x98\x80\",\"prev\":\"" EVIDENCE_NO_PREV
		"\",\"seq\":10,\"type\":\"t\"}";
	const size_t len = strlen(good);
	char bad[sizeof(good) + 1];
	size_t taken = 0;

	assert_true(skims(good, len));
	for (size_t at = 0; at < len; at++) {
		assert_false(skims(good, at));
		for (int byte = 0; byte < 256; byte++) {
			memcpy(bad, good, len);
			bad[at] = (char)byte;
			taken += skims(bad, len);
			memcpy(bad + at + 1, good + at, len - at);
			taken += skims(bad, len + 1);
		}
		memcpy(bad + at, good + at + 1, len - at - 1);
		taken += skims(bad, len - 1);
	}
	assert_true(taken > len);
}

static void skimming_finds_a_stop_at_any_offset(void **state)
{
	static const struct {
		const char *text;
		bool taken;
	} stops[] = {
		{ "", true }, { "\\\"", true }, { "\xc3\xa9", true },
		{ "\"", false }, { "\\", false }, { "\t", false }, { "\xc3", false },
	};

	for (int before = 0; before < 140; before++) {
		for (int after = 0; after < 140; after++) {
			for (size_t i = 0; i < ARRAY_SIZE(stops); i++) {
				__autofree char *line =
					xasprintf("{\"a\":\"%*s\",\"prev\":\"%s\",\"seq\":0,%s%*s%s\"}",
						  before, "", EVIDENCE_NO_PREV,
						  "\"type\":\"t\",\"z\":\"", after, "",
						  stops[i].text);

				assert_int_equal(skims(line, strlen(line)), stops[i].taken);
			}
		}
	}
}

static int64_t heard_sum;

static int hear(struct chain *chain, json_t *event, struct pb_error *error)
{
	heard_sum += chain->events;
	return 0;
}

/* All that came of following a log in pieces of @step, with or without looking ahead. */
static char *follow(const char *log, size_t len, size_t step, bool lenient, bool look)
{
	static const char *const wanted[] = { "rare", NULL };
	__cleanup(chain_release) struct chain chain = {
		.heard = hear, .wanted = wanted, .lenient = lenient,
	};
	__cleanup(lookahead_stop) struct lookahead *ahead = look ? lookahead_start(&chain) : NULL;
	int ret = 0;

	heard_sum = 0;
	for (size_t at = 0; !ret && at < len; at += step) {
		struct chain_piece piece = { log + at, MIN(step, len - at), .wanted = wanted };

		if (ahead) {
			memcpy(lookahead_buffer(ahead), piece.data, piece.len);
			ret = lookahead_add(ahead, piece.len, &err);
			continue;
		}
		if (look)
			chain_preview(&piece);
		ret = chain_add_previewed(&chain, &piece, &err);
	}
	ret = ret ?: (ahead ? lookahead_drain(ahead, &err) : 0) ?: chain_end(&chain, &err);
	return xasprintf("%ld %ld %s %s", chain.events, heard_sum, chain.prev, ret ? err.text : "");
}

static void looking_ahead_changes_nothing(void **state)
{
	__autofree char *good = NULL, *bad = NULL;
	struct evidence *ev;
	size_t len;

	seed = 9;
	expect_ok(evidence_create("ev", &ev, &err), &err);
	for (int i = 0; i < 200; i++)
		expect_ok(evidence_append(ev, i % 37 ? "usual" : "rare",
					  json_pack("{si}", i % 41 ? "n" : "\n", i), &err), &err);
	evidence_close(ev);
	good = folder_get("ev/events.jsonl", &len);
	bad = must(malloc(len + 1));
	for (int i = 0; i < 240; i++) {
		size_t step = 50 + below(3000), bad_len = len;
		__autofree char *plain = NULL, *looked = NULL;
		bool lenient = below(2);

		memcpy(bad, good, len);
		if (i % 8)
			bad_len = edit(below(EDIT_COUNT), bad, good, len);
		plain = follow(bad, bad_len, step, lenient, false);
		looked = follow(bad, bad_len, step, lenient, true);
		assert_string_equal(looked, plain);
		assert_true(i % 8 || !strncmp(plain, "200 561 ", strlen("200 561 ")));
	}
}

/* Long enough for verify to look ahead. */
static void a_break_deep_in_a_long_log_is_found(void **state)
{
	struct evidence *ev;

	expect_ok(evidence_create("ev", &ev, &err), &err);
	for (int i = 0; i < 10000; i++)
		expect_ok(evidence_append(ev, "e", json_pack("{si}", "n", i), &err), &err);
	expect_ok(folder_seal(ev, &err), &err);
	evidence_close(ev);
	expect_ok(appraise_folder("ev", &err), &err);
	folder_replace("ev/events.jsonl", "\"n\":9876,", "\"n\":9875,");
	folder_sign_again("ev");
	expect_error(appraise_folder("ev", &err), &err, EBADMSG, "line 9878: \"prev\"");
}

#define property(subject, fn) \
	{ #subject "_" #fn, fn, enter_##subject, leave, NULL }

int main(void)
{
	const struct CMUnitTest tests[] = {
		property(session, bytes_cannot_change),
		property(session, files_cannot_come_or_go),
		property(session, files_cannot_change_places),
		property(bundle, bytes_cannot_change),
		property(bundle, files_cannot_come_or_go),
		property(bundle, files_cannot_change_places),
		cmocka_unit_test(skimming_agrees_with_parsing),
		cmocka_unit_test(skimming_finds_a_stop_at_any_offset),
		folder_test(looking_ahead_changes_nothing),
		folder_test(a_break_deep_in_a_long_log_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
