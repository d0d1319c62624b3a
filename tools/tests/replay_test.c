// SPDX-License-Identifier: GPL-2.0
/* Reading records back: whole, damaged and hostile ones.  No command of theirs is run. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/digest.h"
#include "replay/answers.h"
#include "replay/body.h"
#include "replay/compare.h"
#include "replay/field.h"
#include "replay/setup.h"
#include "replay_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "text.h"

#define LONG	"012345678901234567890123456789012345678901234567890123456789" \
		"012345678901234567890123456789012345678901234567890123456789"
#define HEX	"00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define IMAGE	"'tier':2,'image':'sha256:" HEX "'"
#define ECHO_URL	"http://api.example.test/echo"
#define MUTANTS	110

static const char *const whole[] = {
	"start {'id':'s-1','tier':2}",
	"sandbox {'clock_start':'2031-01-01T10:00:00.5Z'}",
	"secret {'name':'KEY','placeholder':'sk-x','dest':'api.test'}",
	"command {'command':1,'uid':0,'cwd':'/','argv':['sh','-c','a b\\u001b[2J'],'env':[]}",
	"input {'command':1,'stream':'stdin','offset':0,'length':2,'data':'?','data_base64':'/wA='}",
	"request {'request':7,'method':'POST','url':'https://api.test/v1','key':'k','length':4,"
	"'data':'ask\\n','headers':[['Host','api.test']]}",
	"hold {'request':7,'id':3,'host':'api.test','port':443,'length':90}",
	"verdict {'request':7,'id':3,'outcome':'approved','by':{'uid':5,'comm':'pbctl'}}",
	"response {'request':7,'status':200,'reason':'OK','headers':[['A','b']],'wait_usec':9}",
	"traffic {'request':7,'direction':'down','length':3,'data':'one','steps':[[3,0,1]]}",
	"traffic {'request':7,'direction':'down','length':120,'data':'" LONG "',"
	"'steps':[[120,0,1]]}",
	"request_end {'request':7,'outcome':'complete','sent':4,'received':123}",
	"output {'command':1,'stream':'stdout','offset':0,'length':10,'data':'x\\n\\u202e\\r end'}",
	"exit {'command':1,'outcome':'exited','status':3}",
	"copy {'copy':1,'direction':'out','path':'/f'}",
	"copy_entry {'copy':1,'kind':'file','path':'.','size':2,'length':2}",
	"copy_data {'copy':1,'offset':0,'length':2,'data':'hi'}",
	"copy_end {'copy':1,'outcome':'copied'}",
	"change {'change':'A','kind':'file','path':'/f','mode':420,'uid':0,'gid':0,'size':2,"
	"'data':'hi'}",
	"change {'change':'A','kind':'file','path':'/big','size':9,'omitted':'it is too large'}",
	"unheard_of {'data':5}",
	"stop {'reason':'finished','unreplayable':['a reason\\u0007']}",
	NULL
};

static struct pb_error err;
static char sample[PATH_MAX];

static void shows_each_event_in_order(void **state)
{
	static const char *const lines[] = {
		"  session s-1, Tier 2\n",
		"  command 1, as uid 0 in /: sh -c 'a b\\x1b[2J'\n",
		"  command 1 stdin\n            | \\xff\\x00\n",
		"  request 7: POST https://api.test/v1\n            : Host: api.test\n"
		"            | ask\n",
		"  request 7 hold 3: api.test port 443\n",
		"  request 7 hold 3 approved, by uid 5 (pbctl)\n",
		"  request 7 answer: 200 OK\n            : A: b\n",
		"            | one\n",
		"            | 0123456789012\n            (107 bytes more)\n",
		"  request 7 complete, 4 bytes sent and 123 received\n",
		"            | x\n            | \\xe2\\x80\\xae\\r end\n",
		"  command 1 exited, status 3\n",
		"  A /f (file, mode 0644, owner 0:0, 2 bytes)\n            | hi\n",
		"left out, as it is too large\n",
		"\nevidence: valid, but the signer was not checked",
		"\nnot replayable: a reason\\x07\n",
	};
	__autofree char *out = NULL;
	const char *at;

	record_make("ev", "{}", whole);
	assert_int_equal(pbox("replay", "ev", "--max-bytes", "16"), 0);
	out = folder_get("out", NULL);
	at = out;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		at = strstr(at, lines[i]);
		if (!at)
			fail_msg("no \"%s\" in its place in %s", lines[i], out);
	}
	assert_int_equal(access("state", F_OK), -1);

	assert_int_equal(pbox("replay", "ev", "--json", "--key", "key.pem"), 0);
	expect_said("out", "\"data\":\"x\\n\\u202E\\r end\",\"length\":10,");
	expect_said("out", "\n{\"type\":\"summary\",\"status\":\"valid\",\"signer_checked\":true,"
		    "\"replayable\":false,\"unreplayable\":[\"a reason\\u0007\"]}\n");
}

static void gives_exact_bytes(void **state)
{
	static const struct {
		const char *what, *bytes;
		size_t len;
	} cases[] = {
		{ "stdin:1", "\xff", 2 }, { "stderr:1", "", 0 }, { "request:7", "ask\n", 4 },
		{ "response:7", "one" LONG, 123 }, { "file:/f", "hi", 2 }, { "copy:1", "hi", 2 },
	};
	static const char *const absent[] = {
		"stdout:2", "file:/big", "file:/no", "hold:3", "stdout", "std:1", "stdout:x",
	};

	record_make("ev", "{}", whole);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(pbox("replay", "ev", "--raw", cases[i].what), 0);
		expect_file("out", cases[i].bytes, cases[i].len);
		expect_said("out.err", "the signer was not checked");
	}
	for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
		assert_int_equal(pbox("replay", "ev", "--raw", absent[i]), 2);
	assert_int_equal(pbox("replay", "ev", "--raw", "stdin:1", "--execute"), 2);
	assert_int_equal(pbox("replay", "ev", "--tier", "0"), 2);
	expect_said("out.err", "--tier needs --execute");
}

static void forge(const char *path, const char *old, char letter)
{
	size_t len;
	__autofree char *text = folder_get(path, &len);

	*(char *)must(strstr(text, old)) = letter;
	folder_put(path, text, len);
}

static char *long_blob(void)
{
	char hash[SHA256_HEX_SIZE];

	expect_ok(digest_of(LONG, strlen(LONG), hash, &err), &err);
	return path_join("ev/blobs", hash);
}

static void shows_nothing_of_a_forgery(void **state)
{
	record_make("ev", "{}", whole);
	assert_int_equal(pbox("replay", "ev", "--key", HEX), 1);
	expect_said("out.err", "signed by another key");
	forge("ev/events.jsonl", "approved", 'A');
	assert_int_equal(pbox("replay", "ev"), 1);
	expect_file("out", "", 0);
	assert_int_equal(pbox("replay", "nowhere"), 2);
}

static void shows_an_unsealed_record_as_far_as_it_goes(void **state)
{
	__autofree char *blob = long_blob();
	struct stat st;

	record_make("ev", "{'tier':0}", whole);
	assert_return_code(unlink("ev/attestation.json"), errno);
	assert_int_equal(pbox("replay", "ev", "--key", "key.pem"), 1);
	expect_said("out.err", "warning: the evidence is unsealed");
	expect_said("out", "stop: finished\nevidence: unsealed\nnot replayable: it is unsealed\n");
	assert_int_equal(pbox("replay", "ev", "--execute", "--tier", "0"), 1);
	assert_int_equal(access("state", F_OK), -1);

	assert_return_code(stat("ev/events.jsonl", &st) ?:
			   truncate("ev/events.jsonl", st.st_size - 9), errno);
	assert_int_equal(pbox("replay", "ev"), 1);
	expect_said("out", "A /big");
	expect_said("out.err", "cut short");

	/* Nothing has vouched for its blobs. */
	forge(blob, "0", 'x');
	assert_int_equal(pbox("replay", "ev", "--raw", "response:7"), 1);
	expect_said("out.err", "not its hash");
	assert_return_code(unlink(blob) ?: symlink("../../key.pem", blob), errno);
	assert_int_equal(pbox("replay", "ev"), 1);
	expect_unsaid("out", "PRIVATE");
	assert_return_code(unlink(blob) ?: mkfifo(blob, 0600), errno);
	assert_int_equal(pbox("replay", "ev"), 1);
	expect_said("out.err", "not a regular file");
}

static void refuses_bodies_that_are_not_what_they_say(void **state)
{
	static const char *const events[] = {
		"output {'blob':'../../key.pem'}", "output {'blob':'" HEX "'}", "output {'data':7}",
		"output {'data':'','data_base64':'!!!!'}", "output {'data':'abc','length':4}",
		"summary {'status':'valid'}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		record_make("ev", "{}", WORDS(events[i]));
		assert_int_equal(pbox("replay", "ev"), 1);
		expect_said("out.err", "event 0: ");
		expect_unsaid("out", "|");
		folder_remove("ev");
	}
}

static void notices_a_change_after_verifying(void **state)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	__cleanup(index_free) struct index index = {}, again = {};
	json_t *value;

	record_make("ev", "{'tier':2}", whole);
	expect_ok(transcript_open(&transcript, "ev", NULL, &err) ?:
		  index_build(&index, &transcript, &err), &err);
	forge("ev/events.jsonl", "finished", 'F');
	forge("ev/config.json", "2", '0');
	expect_error(transcript_load(&transcript, &index.stop, &value, &err), &err, EBADMSG,
		     "changed");
	expect_error(index_build(&again, &transcript, &err), &err, EBADMSG, "changed");
	expect_error(transcript_settings(&transcript, &value, &err), &err, EBADMSG, "changed");
	expect_error(transcript_pin(&transcript, ".", &err), &err, EBADMSG, "changed");
}

static void what_is_pinned_cannot_be_changed(void **state)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	__cleanup(index_free) struct index index = {};
	__autofree char *blob = long_blob();
	__autobody struct body body = body_of(&transcript, NULL);
	char text[sizeof("one" LONG)] = "";

	record_make("ev", "{}", whole);
	expect_ok(transcript_open(&transcript, "ev", NULL, &err) ?:
		  transcript_pin(&transcript, ".", &err), &err);
	forge("ev/events.jsonl", "finished", 'F');
	expect_ok(index_build(&index, &transcript, &err), &err);

	body.pins = true;
	body.rest = index.exchanges.all->parts[PART_DOWN];
	assert_int_equal(body_read(&body, text, 4, &err), 4);
	forge(blob, "9", 'x');
	assert_int_equal(body_read(&body, text + 4, sizeof(text) - 4, &err), sizeof(text) - 5);
	assert_string_equal(text, "one" LONG);
	body.rest = index.exchanges.all->parts[PART_DOWN];
	expect_error((int)body_read(&body, text, 4, &err), &err, EBADMSG, "not its hash");
}

static int configure(const char *path, struct config *config)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	__cleanup(index_free) struct index index = {};
	__autojson json_t *values = NULL;

	config_init(config);
	return transcript_open(&transcript, path, NULL, &err) ?:
	       index_build(&index, &transcript, &err) ?:
	       transcript_settings(&transcript, &values, &err) ?:
	       setup_take(config, &index, values, &err) ?: setup_check(config, values, NULL, &err) ?:
	       setup_finish(config, 0, &err);
}

static void takes_no_setting_that_reaches_the_host(void **state)
{
	__cleanup(config_free) struct config config;

	record_make("ev", "{" IMAGE ",'net':'record','seed':'" HEX "','clock-start':'host',"
		    "'memory':67108864,'name':'theirs','key':'/k','evidence':'/e','network':'lan',"
		    "'allow':['192.0.2.1'],'hold-timeout':'1d','upstream-ca':['/ca'],"
		    "'secret':['KEY=/host/file@api.test'],'env':['A=b'],'label':['a=b']}", whole);
	expect_ok(configure("ev", &config), &err);
	assert_true(config.tier == 2 && config.net == PBOX_NET_RECORD && config.seed[1] == 0x11);
	assert_int_equal(config.memory, 64 << 20);
	assert_int_equal(config.clock_kind, CLOCK_START_FIXED);
	assert_int_equal(config.clock_start, 1925028000500000000);
	assert_false(config.name || config.key || config.evidence || config.network ||
		     config.nr_rules || config.hold_timeout || config.upstream_cas ||
		     config.exec.env || config.labels);
	assert_string_equal(config.secrets->placeholder, "sk-x");
	assert_string_equal(config.secrets->file, "/dev/null");
}

static void takes_any_placeholder_and_leaves_no_way_out(void **state)
{
	__autofree char *secret = xasprintf("secret {'name':'K','dest':'a.test','placeholder':'%0*d'}",
					    SECRET_SIZE_MAX, 0);
	__cleanup(config_free) struct config longest, plain;

	record_make("long", "{" IMAGE ",'net':'record'}", WORDS(secret));
	expect_ok(configure("long", &longest), &err);
	assert_int_equal(strlen(longest.secrets->placeholder), SECRET_SIZE_MAX);

	record_make("ev", "{" IMAGE ",'net':'hold'}", WORDS("start {}"));
	expect_ok(configure("ev", &plain), &err);
	assert_int_equal(plain.net, PBOX_NET_HOLD);
	expect_ok(config_set(&plain, setting_find("cap-add"), "SYS_ADMIN", &err) ?:
		  setup_finish(&plain, 0, &err), &err);
	assert_int_equal(plain.net, PBOX_NET_OFF);
}

/* It is never changed.  Its session had a copy, a secret, an approved request and a denied one. */
static void opens_a_stored_record(void **state)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	__autojson json_t *request = record_json("{'method':'POST','url':'" ECHO_URL "'}");
	__cleanup(index_free) struct index index = {};
	__cleanup(answers_free) struct recorded_answers answers = { .folder = "." };
	__cleanup(config_free) struct config config;
	__autoclose int answer = -1;

	expect_ok(configure(sample, &config), &err);
	assert_true(config.tier == 2 && config.has_seed && config.nr_secrets == 1);
	expect_ok(transcript_open(&transcript, sample, NULL, &err) ?:
		  index_build(&index, &transcript, &err) ?: answers_init(&answers, &index, &err), &err);
	answer = answers.answers.find(&answers.answers, request, &err);
	assert_in_range(answer, 0, INT_MAX);

	assert_int_equal(pbox("replay", sample), 0);
	expect_said("out", "request 1: POST " ECHO_URL);
	expect_said("out", "request 2 denied");
	expect_said("out", "A /tmp/answer");
	expect_said("out", "\nreplayable: the record is complete\n");
	assert_int_equal(pbox("replay", sample, "--raw", "request:1"), 0);
	expect_file("out", "typed\ncopied", 12);
}

static void names_the_flags_that_a_record_needs(void **state)
{
	static const char *const cases[][2] = {
		{ "{'tier':0}", "--tier 0" }, { "{}", "--tier 0" }, { "{'tier':2}", "--tier 1" },
		{ "{'tier':1,'image':'sha256:" HEX "'}", "--tier 1" },
		{ "{" IMAGE ",'runtime':'./theirs'}", "--runtime" },
		{ "{" IMAGE ",'gpu':['0']}", "--gpu" },
		{ "{" IMAGE ",'cap-add':['CAP_SYS_ADMIN']}", "--cap-add CAP_SYS_ADMIN" },
		{ "{" IMAGE ",'share':['/a:b:/w:rw','/:/x']}", "FOLDER:/w, --share FOLDER:/x" },
		{ "{" IMAGE ",'memory':4294967297,'pids':4097}", "4294967297, --pids 4097" },
		{ "{" IMAGE ",'memory':'1024T'}", "--memory" },
		{ "{" IMAGE ",'pids':[4194304]}", "--pids" },
		{ "{'tier':2,'image':'private'}", "not given by a digest" },
		{ "{" IMAGE ",'net':'open'}", "its setting net" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		record_make("ev", cases[i][0], WORDS("start {}"));
		assert_in_range(pbox("replay", "ev", "--execute"), 1, 2);
		expect_said("out.err", cases[i][1]);
		folder_remove("ev");
	}
	assert_int_equal(access("state", F_OK), -1);
}

static char *mutate(const char *event, uint64_t *seed)
{
	static const char *const values[] = {
		"[null]", "[-1]", "[0]", "[2]", "[9007199254740991]", "[0.5]", "[true]", "[{}]",
		"[[]]", "[[[]]]", "[[[1,2]]]", "[[[-1,0,0]]]", "[['\\u001b',1]]", "['']",
		"['\\u0000\\u009b']", "['%n{a}[']",
	};
	size_t type = strcspn(event, " ");
	__autojson json_t *fields = record_json(event + type);
	__autojson json_t *value = record_json(values[seeded_next(seed) % ARRAY_SIZE(values)]);
	void *it = json_object_iter(fields);
	__autofree char *text = NULL;

	for (size_t i = seeded_next(seed) % json_object_size(fields); i; i--)
		it = json_object_iter_next(fields, it);
	json_object_iter_set(fields, it, json_array_get(value, 0));
	text = json_dumps(fields, 0);
	return xasprintf("%.*s %s", (int)type, event, text);
}

/* Every reader gets the record.  Each may refuse it, but only as a damaged one. */
static void read_in_every_way(const struct index *original)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	__autojson json_t *request = record_json("{'key':'k'}");
	__cleanup(index_free) struct index index = {};
	__cleanup(answers_free) struct recorded_answers answers = { .folder = "." };
	__cleanup(comparison_free) struct comparison comparison = { .of = { &index, original } };
	struct config config;
	int ret = configure("ev", &config);

	config_free(&config);
	assert_true(!ret || ret == -EBADMSG);
	ret = transcript_open(&transcript, "ev", NULL, &err) ?:
	      index_build(&index, &transcript, &err) ?: answers_init(&answers, &index, &err) ?:
	      compare(&comparison, &err) ?: answers.answers.find(&answers.answers, request, &err);
	assert_true(ret >= 0 || ret == -EBADMSG || ret == -ENOENT);
	close_fd(&ret);
}

static void survives_fields_of_any_type(void **state)
{
	__cleanup(transcript_close) struct transcript transcript = TRANSCRIPT_INIT;
	__cleanup(index_free) struct index original = {};
	const char *events[ARRAY_SIZE(whole)];
	uint64_t seed = 5;

	record_make("original", "{}", whole);
	expect_ok(transcript_open(&transcript, "original", NULL, &err) ?:
		  index_build(&original, &transcript, &err), &err);
	for (int round = 0; round < MUTANTS; round++) {
		size_t which = round % (ARRAY_SIZE(whole) - 1), len;
		__autofree char *mutant = mutate(whole[which], &seed), *out = NULL;

		memcpy(events, whole, sizeof(events));
		events[which] = mutant;
		record_make("ev", "{" IMAGE ",'net':'record'}", events);
		read_in_every_way(&original);
		assert_in_range(pbox("replay", "ev"), 0, 1);
		out = folder_get("out", &len);
		assert_true(pb_text_plain(out, len));
		folder_remove("ev");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(shows_each_event_in_order),
		folder_test(gives_exact_bytes),
		folder_test(shows_nothing_of_a_forgery),
		folder_test(shows_an_unsealed_record_as_far_as_it_goes),
		folder_test(refuses_bodies_that_are_not_what_they_say),
		folder_test(notices_a_change_after_verifying),
		folder_test(what_is_pinned_cannot_be_changed),
		folder_test(takes_any_placeholder_and_leaves_no_way_out),
		folder_test(takes_no_setting_that_reaches_the_host),
		folder_test(opens_a_stored_record),
		folder_test(names_the_flags_that_a_record_needs),
		folder_test(survives_fields_of_any_type),
	};

	must(realpath("tools/tests/samples/record-1", sample));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
