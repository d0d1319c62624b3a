// SPDX-License-Identifier: GPL-2.0
/* Evidence that was changed after it was sealed, and evidence that a hostile signer sealed. */
#include <string.h>
#include <sys/stat.h>

#include "bundle_fixture.h"
#include "evidence/digest.h"
#include "evidence/dsse.h"

#define BLOB	"blobs/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define ZEROS	"\"" EVIDENCE_NO_PREV "\""

static const char *const files[] = {
	"attestation.json", "session.json", "manifest.json", "guarantees.json", "events.jsonl",
	"config.json", (BLOB), EVIDENCE_ENVELOPE,
};

static struct pb_error err;

/* Each test works inside a folder of valid evidence. */
static int enter(void **state)
{
	if (folder_enter(state))
		return -1;
	folder_make_evidence("ev");
	return chdir("ev") ?: folder_verify(".", &err);
}

#define sealed_test(fn)	cmocka_unit_test_setup_teardown(fn, enter, folder_leave)

static void expect_invalid(const char *why)
{
	expect_error(folder_verify(".", &err), &err, EBADMSG, why);
}

static void expect_valid(void)
{
	expect_ok(folder_verify(".", &err), &err);
}

static void hash_file(const char *path, char hash[SHA256_HEX_SIZE])
{
	size_t len;
	char *data __autofree = folder_get(path, &len);

	expect_ok(digest_of(data, len, hash, &err), &err);
}

/* Carries a change to @path, whose hash was @old, up to a good signature. */
static void reseal(const char *path, const char *old)
{
	char hash[SHA256_HEX_SIZE], parent_hash[SHA256_HEX_SIZE];
	const char *parent = strcmp(path, "manifest.json") ? "manifest.json" : "session.json";
	struct jcs_text attestation __cleanup(jcs_text_release) = {};
	struct jcs_text session __cleanup(jcs_text_release) = {};

	if (!strcmp(path, "attestation.json"))
		return;
	if (!strcmp(path, "session.json")) {
		session.data = folder_get(path, &session.len);
		expect_ok(attestation_sign(&session, folder_key, &attestation, &err), &err);
		folder_put("attestation.json", attestation.data, attestation.len);
		/* No envelope can be made for a malformed session. */
		if (!access(EVIDENCE_ENVELOPE, F_OK) &&
		    !dsse_sign(&session, folder_key, &attestation, &err))
			folder_put(EVIDENCE_ENVELOPE, attestation.data, attestation.len);
		return;
	}
	hash_file(path, hash);
	hash_file(parent, parent_hash);
	folder_replace(parent, old, hash);
	reseal(parent, parent_hash);
}

static void forge(const char *path, const char *old, const char *new)
{
	char hash[SHA256_HEX_SIZE];

	hash_file(path, hash);
	folder_replace(path, old, new);
	reseal(path, hash);
}

static void forge_whole(const char *path, const char *text)
{
	char hash[SHA256_HEX_SIZE];

	hash_file(path, hash);
	folder_put_text(path, text);
	reseal(path, hash);
}

/* Tries @data in the place of the file.  The message must name the file. */
static void expect_caught(const char *path, const char *data, size_t len)
{
	folder_put(path, data, len);
	expect_invalid(path);
}

static void any_single_change_is_caught(void **state)
{
	uint64_t seed = 20;

	for (size_t f = 0; f < ARRAY_SIZE(files); f++) {
		size_t len;
		char *good __autofree = folder_get(files[f], &len);
		char *bad __autofree = malloc(len + 1);

		for (size_t at = 0; at <= len; at++) {
			memcpy(bad, good, at);
			bad[at] = (char)seeded_next(&seed);
			memcpy(bad + at + 1, good + at, len - at);
			expect_caught(files[f], bad, len + 1);
			if (at == len)
				break;

			memcpy(bad + at, good + at + 1, len - at - 1);
			expect_caught(files[f], bad, len - 1);
			expect_caught(files[f], good, at);

			memcpy(bad, good, len);
			bad[at] = (char)(good[at] ^ 1 << seeded_next(&seed) % 8);
			expect_caught(files[f], bad, len);
		}
		folder_put(files[f], good, len);
		expect_valid();
	}
}

static void every_file_must_be_there_and_regular(void **state)
{
	for (size_t f = 0; f < ARRAY_SIZE(files); f++) {
		char *outside __autofree = NULL;

		assert_int_equal(rename(files[f], "../moved"), 0);
		expect_invalid(files[f]);

		outside = realpath("../moved", NULL);
		assert_int_equal(symlink(outside, files[f]), 0);
		expect_invalid("not a regular file");
		assert_int_equal(unlink(files[f]) ?: mkfifo(files[f], 0600), 0);
		expect_invalid("not a regular file");
		assert_int_equal(unlink(files[f]) ?: mkdir(files[f], 0700), 0);
		expect_invalid("not a regular file");

		assert_int_equal(rmdir(files[f]) ?: rename("../moved", files[f]), 0);
		expect_valid();
	}
	assert_int_equal(rename("blobs", "../blobs") ?: symlink("../blobs", "blobs"), 0);
	expect_invalid("blobs: not in the manifest");
}

static void nothing_may_be_added(void **state)
{
	static const char *const names[] = {
		"extra", ".hidden", "blobs/extra", "blobs/session.json", "attestation2.json",
		"blobs/attestation.dsse.json", "\xff\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		folder_put_text(names[i], "");
		expect_invalid(names[i]);
		assert_int_equal(unlink(names[i]) ?: mkdir(names[i], 0700), 0);
		expect_invalid(names[i]);
		assert_int_equal(rmdir(names[i]) ?: mkfifo(names[i], 0600), 0);
		expect_invalid(names[i]);
		assert_int_equal(unlink(names[i]) ?: symlink(".", names[i]), 0);
		expect_invalid(names[i]);
		assert_int_equal(unlink(names[i]), 0);
	}
	expect_valid();
	folder_put_text("1/2/3/4/5/6/7/8/9/10/11", "");
	expect_invalid("1/2/3/4/5/6/7/8/9: not in the manifest");
}

static void huge_files_are_not_read(void **state)
{
	static const struct {
		const char *path;
		off_t size;
		const char *why;
	} cases[] = {
		{ "attestation.json", EVIDENCE_MAX_DOCUMENT + 1, "attestation.json: longer than" },
		{ "session.json", EVIDENCE_MAX_DOCUMENT + 1, "session.json: longer than" },
		{ "guarantees.json", EVIDENCE_MAX_DOCUMENT + 1, "guarantees.json: longer than" },
		{ "manifest.json", EVIDENCE_MAX_MANIFEST + 1, "manifest.json: longer than" },
		{ "events.jsonl", 1LL << 36, "events.jsonl: line 4: longer than" },
		{ "config.json", EVIDENCE_MAX_BYTES, "config.json: takes the folder over" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stat st;

		assert_int_equal(stat(cases[i].path, &st), 0);
		assert_int_equal(truncate(cases[i].path, cases[i].size), 0);
		expect_invalid(cases[i].why);
		assert_int_equal(truncate(cases[i].path, st.st_size), 0);
	}
}

static void signed_nonsense_is_refused(void **state)
{
	static const struct {
		const char *path, *old, *new, *why;
	} cases[] = {
		{ "attestation.json", "}", "}\n", "canonical" },
		{ "attestation.json", "}", ",\"z\":1}", "not a hash, a signature and a key" },
		{ "session.json", "{", "{ ", "canonical" },
		{ "session.json", "1800000000", "1.8e9", "canonical" },
		{ "session.json", "\"tier\"", "\"tier\":\"Tier3\",\"tier\"", "duplicate" },
		{ "session.json", "{", "{\"a\":1,", "more than the 12 fields" },
		{ "session.json", "\"sut_id\":\"\",", "", "\"sut_id\"" },
		{ "session.json", "Tier0", "Tier4", "\"tier\"" },
		{ "session.json", "Tier0", "Tier0\\u0000", "\"tier\"" },
		{ "session.json", "detected\":false,\"tel", "detected\":0,\"tel", "\"tampering_" },
		{ "session.json", "\"logical\":true", "\"logical\":\"true\"", "\"logical\"" },
		{ "session.json", "{\"logical", "{\"a\":true,\"logical", "\"telemetry\"" },
		{ "session.json", "hex\":\"\"", "hex\":\" \"", "\"arl_claim_sha256_hex\"" },
		{ "session.json", "1800000000", "-1", "\"measured_unix\"" },
		{ "session.json", "1800000000", "0.5", "\"measured_unix\"" },
		{ "session.json", "1900000000", "1e+300", "\"valid_through_unix\"" },
		{ "session.json", "1900000000", "1", "is before" },
		{ "session.json", "+sha256:", "+sha512:", "manifest's hash" },
		{ "manifest.json", "\"format\":1", "\"format\":0", "\"format\"" },
		{ "manifest.json", "\"format\":1", "\"format\":\"1\"", "\"format\"" },
		{ "manifest.json", "\"files\"", "\"files\":[],\"list\"", "does not list" },
		{ "manifest.json", "events.jsonl", "events.json", "does not list events.jsonl" },
		{ "manifest.json", "guarantees.json", "g.json", "does not list guarantees.json" },
		{ "manifest.json", "\"config", "\"config.json\":" ZEROS ",\"config", "duplicate" },
		{ "manifest.json", "\"config", "\"a\":1,\"config", "no SHA-256 for a" },
		{ "manifest.json", "\"config", "\"a\":" ZEROS ",\"config", "a: missing" },
		{ "manifest.json", "blobs/ba", "blobs/ca", "not named by its hash" },
		{ "manifest.json", "config.json", "../key.pem", "may not list" },
		{ "manifest.json", "config.json", "/config.json", "may not list" },
		{ "manifest.json", "config.json", "./config.json", "may not list" },
		{ "manifest.json", "config.json", "a//b", "may not list" },
		{ "manifest.json", "config.json", "a/", "may not list" },
		{ "manifest.json", "config.json", "a\\nb", "may not list" },
		{ "manifest.json", "config.json", "1/2/3/4/5/6/7/8/9", "may not list" },
		{ "manifest.json", "config.json", "session.json", "may not list" },
		{ "manifest.json", "config.json", "attestation.dsse.json", "may not list" },
		{ "manifest.json", "config.json", "config.json\\u0000", "malformed" },
		{ "guarantees.json", "\"held\":false", "\"held\":1", "needs a boolean" },
		{ "guarantees.json", "\"software\"", "\"hsm\"", "\"key_kind\"" },
		{ "guarantees.json", "\"guarantees\"", "\"promises\"", "not an object" },
		{ "events.jsonl", "\"seq\":0", "\"seq\":1", "line 1: \"seq\"" },
		{ "events.jsonl", "\"seq\":2", "\"seq\":\"2\"", "line 3: \"seq\"" },
		{ "events.jsonl", "\"seq\":2", "\"seq\":2,\"seq\":2", "duplicate" },
		{ "events.jsonl", "\"prev\":\"0", "\"prev\":\"1", "line 1: \"prev\"" },
		{ "events.jsonl", "start", "other", "line 2: \"prev\"" },
		{ "events.jsonl", "\"exit\"", "7", "line 3: not an object with a \"type\"" },
		{ "events.jsonl", "\"exit\"}\n", "\"exit\"}", "line 3: cut short" },
		{ "events.jsonl", "\"exit\"}\n", "\"exit\"}\n\n", "line 4: malformed" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *good __autofree = folder_get(cases[i].path, NULL);

		forge(cases[i].path, cases[i].old, cases[i].new);
		expect_invalid(cases[i].why);
		forge_whole(cases[i].path, good);
		expect_valid();
	}
}

static void lines_cannot_move(void **state)
{
	static const char *const orders[] = { "021", "102", "12", "02", "0112", "0120" };
	char *log __autofree = folder_get("events.jsonl", NULL);
	char *lines[3], *rest = log, text[2048];

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		lines[i] = strsep(&rest, "\n");
	for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
		char *end = text;

		for (const char *n = orders[i]; *n; n++)
			end = stpcpy(stpcpy(end, lines[*n - '0']), "\n");
		forge_whole("events.jsonl", text);
		expect_invalid("\"seq\" is not");
	}
}

/* Whatever a signer writes, the answer is a verdict. */
static void signed_noise_gets_a_verdict(void **state)
{
	static const char noise[] = "{}[]\",:\\/.\n-0129eEtfn \x7f\xc3";
	uint64_t seed = 3;

	for (size_t f = 1; f < 5; f++) {
		char *good __autofree = folder_get(files[f], NULL);

		for (int i = 0; i < 200; i++) {
			char *bad __autofree = strdup(good);
			int ret;

			for (int n = 0; n <= i % 3; n++) {
				size_t at = seeded_next(&seed) % strlen(good);

				bad[at] = noise[seeded_next(&seed) % strlen(noise)];
			}
			forge_whole(files[f], bad);
			ret = folder_verify(".", &err);
			assert_true(!ret || ret == -EBADMSG || ret == -ENOTSUP);
		}
		forge_whole(files[f], good);
		expect_valid();
	}
}

static void later_versions_may_add(void **state)
{
	char hash[SHA256_HEX_SIZE], entry[128];

	folder_put_text("a/b/session.json", "more");
	hash_file("a/b/session.json", hash);
	snprintf(entry, sizeof(entry), "\"more\": 1, \"files\":{\"a/b/session.json\":\"%s\",",
		 hash);
	forge("manifest.json", "\"files\":{", entry);
	forge("guarantees.json", "\"kvm\"", "\"another\"");
	expect_valid();

	forge("manifest.json", "\"format\":1", "\"format\":2");
	expect_error(folder_verify(".", &err), &err, ENOTSUP, "format 2 is newer");
}

static void only_the_trusted_signer_counts(void **state)
{
	struct verified result __cleanup(verified_release) = {};
	struct signing_key *other;

	expect_ok(key_create("../other.pem", &other, &err), &err);
	expect_error(evidence_verify(".", &(struct signers){ key_public(other), 1 }, &result, &err),
		     &err, EBADMSG, "signed by another key");
	key_close(other);
	verified_release(&result);

	expect_ok(evidence_verify(".", NULL, &result, &err), &err);
	assert_memory_equal(result.signer, key_public(folder_key), KEY_PUBLIC_SIZE);
	assert_int_equal(result.events, 3);
	assert_int_equal(result.files, 4);
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		assert_int_equal(result.guarantees.of[i].held, i == GUARANTEE_NO_LOST_EVENTS);
}

static void other_things_are_unreadable(void **state)
{
	expect_error(folder_verify("absent", &err), &err, ENOENT, "cannot open");
	expect_error(folder_verify("session.json", &err), &err, ENOTDIR, "cannot open");
	expect_error(folder_verify("..", &err), &err, ENOENT, "holds no evidence");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sealed_test(any_single_change_is_caught),
		sealed_test(every_file_must_be_there_and_regular),
		sealed_test(nothing_may_be_added),
		sealed_test(huge_files_are_not_read),
		sealed_test(signed_nonsense_is_refused),
		sealed_test(lines_cannot_move),
		sealed_test(signed_noise_gets_a_verdict),
		sealed_test(later_versions_may_add),
		sealed_test(only_the_trusted_signer_counts),
		sealed_test(other_things_are_unreadable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
