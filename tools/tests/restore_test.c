// SPDX-License-Identifier: GPL-2.0
/* Making a --harness folder again from a record, which may be a stranger's. */
#include <string.h>
#include <sys/stat.h>

#include "evidence/evidence.h"
#include "replay/restore.h"
#include "replay_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define POLICY	"format: 1\n"
/* The hash of the file "true\n". */
#define TRUE	"'a17fcf0a2f50e2d495e4f90ce263410edc183add6c62699a2facbccf60410f74'"

static struct pb_error err;
static char *sample;

static void put(struct evidence *ev, const char *text, char hash[SHA256_HEX_SIZE])
{
	expect_ok(evidence_put_blob(ev, text, strlen(text), hash, &err), &err);
}

static int restore(const char *list, struct config *config, struct restored *folder)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	char hash[SHA256_HEX_SIZE], policy[SHA256_HEX_SIZE];
	json_t *event, *recorded = record_json("{'settings':{'harness':'/etc'}}");
	struct evidence *ev;

	remove_tree(AT_FDCWD, "record");
	mkdir("state", 0700);
	expect_ok(evidence_create("record", &ev, &err), &err);
	put(ev, "Be brief.\n", hash);
	put(ev, "true\n", hash);
	put(ev, POLICY, policy);
	put(ev, list, hash);
	event = json_pack("{ss,ss}", "sha256", hash, "policy_sha256", policy);
	expect_ok(evidence_append(ev, "harness", event, &err) ?:
		  evidence_write(ev, EVIDENCE_CONFIG, recorded, &err) ?: folder_seal(ev, &err), &err);
	evidence_close(ev);
	expect_ok(transcript_open(&transcript, "record", NULL, &err) ?:
		  transcript_pin(&transcript, "state", &err), &err);
	config_init(config);
	return restore_harness(&transcript, "state", config, folder, &err);
}

static void format_1_is_restored(void **state)
{
	__cleanup(restored_remove) struct restored folder = RESTORED_INIT;
	__cleanup(config_free) struct config config;
	__autoclose int dir = -1;
	__autofree char *prompt = NULL;

	expect_ok(restore(sample, &config, &folder), &err);
	expect_file(config.policy, POLICY, strlen(POLICY));
	dir = open(config.harness, FOLDER_FLAGS);
	prompt = read_file(dir, "prompt.md", 100);
	assert_string_equal(prompt, "Be brief.\n");
	assert_int_equal(faccessat(dir, "tools/run", X_OK, 0), 0);
	assert_int_equal(faccessat(dir, "prompt.md", X_OK, 0), -1);
	assert_int_equal(folder_entries(config.harness), 3);
}

static void a_bad_list_is_refused_and_leaves_nothing(void **state)
{
	static const struct {
		const char *fields, *said;
	} cases[] = {
		{ "'format':1,'files':{'../../out':" TRUE "}", "cannot make ../../out" },
		{ "'format':1,'files':{'..':" TRUE "}", "cannot make .." },
		{ "'format':1,'folders':['../../out']", "cannot make ../../out" },
		{ "'format':1,'executable':['../../../key.pem']", "key.pem executable" },
		{ "'format':1,'files':{'./a':" TRUE "}", "not that of any folder" },
		{ "'format':1,'files':{'a':'../../key.pem'}", "its --harness" },
		{ "'format':2", "use a newer pbox" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *list = xasprintf("{%s}", cases[i].fields);
		__cleanup(config_free) struct config config;
		struct restored folder = RESTORED_INIT;

		for (char *quote; (quote = strchr(list, '\''));)
			*quote = '"';
		assert_true(restore(list, &config, &folder) < 0);
		if (!strstr(err.text, cases[i].said))
			fail_msg("%s: %s", list, err.text);
		restored_remove(&folder);
		assert_int_equal(folder_entries("state"), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(format_1_is_restored),
		folder_test(a_bad_list_is_refused_and_leaves_nothing),
	};

	sample = must(read_file(AT_FDCWD, "tools/tests/samples/harness-1.json", 4096));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
