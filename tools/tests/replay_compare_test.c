// SPDX-License-Identifier: GPL-2.0
/* The answers that made-up records give, and their differences. */
#include <string.h>

#include "broker/channel.h"
#include "replay/answers.h"
#include "replay/compare.h"
#include "replay/field.h"
#include "replay_fixture.h"
#include "session/alloc.h"

#define COMMAND		"command {'command':1,'argv':['a'],'uid':0,'gid':0,'cwd':'/'}"
#define EXIT(status)	"exit {'command':1,'outcome':'exited','status':" #status "}"
#define OUT(text, len)	"output {'command':1,'stream':'stdout','length':" #len ",'data':'" text "'}"
#define ASK(n, url, key, more) \
	"request {'request':" #n ",'method':'POST','url':'" url "','key':'" key "'" more "}"
#define STREAM(n, more)	"request {'request':" #n ",'method':'STREAM','url':'tcp://h:1'" more "}"
#define UP(text)	"traffic {'request':1,'direction':'up','data':'" text "'}"
#define END(n, how)	"request_end {'request':" #n ",'outcome':'" how "','wait_usec':7}"
#define MULTIPART	",'headers':[['Content-Type','multipart/form-data']]"
#define FILE_AT(path, more) "change {'change':'A','kind':'file','path':'" path "'" more "}"
#define COPY(way)	"copy {'copy':1,'direction':'" way "'}"
#define HOLE(start)	"copy_hole {'copy':1,'start':" #start ",'length':9}"
#define SPARSE		"copy_entry {'copy':1,'kind':'file','path':'.','size':11,'length':2}", \
			"copy_data {'copy':1,'data':'hi'}"
#define COPIED		"copy_end {'copy':1,'outcome':'copied'}"
#define FAILED(code)	"copy_end {'copy':1,'outcome':'failed','errno':" #code "}"
#define ALL		"changes {'complete':true}"

struct side_of_test {
	struct transcript transcript;
	struct index index;
};

static struct pb_error err;

static void side_open(struct side_of_test *side, const char *path, const char *const *events)
{
	*side = (struct side_of_test){ .transcript = TRANSCRIPT_INIT };
	record_make(path, "{}", events);
	expect_ok(transcript_open(&side->transcript, path, NULL, &err) ?:
		  index_build(&side->index, &side->transcript, &err), &err);
}

static void side_close(struct side_of_test *side)
{
	index_free(&side->index);
	transcript_close(&side->transcript);
}

/* @first is "WHERE@OFFSET: RECORDED / REPLAYED", with - for what is absent. */
static void expect_differences(const char *const *recorded, const char *const *replayed,
			       uint64_t count, const char *first)
{
	__cleanup(side_close) struct side_of_test before, after;
	__cleanup(comparison_free) struct comparison comparison = {
		.of = { &before.index, &after.index },
	};
	__autofree char *text = NULL;
	const json_t *found;

	side_open(&before, "before", recorded);
	side_open(&after, "after", replayed);
	expect_ok(compare(&comparison, &err), &err);
	found = json_array_get(comparison.first, 0);
	text = xasprintf("%s@%lu: %s / %s", field_text(found, "where"), field_count(found, "offset"),
			 json_string_value(json_object_get(found, "recorded")) ?: "-",
			 json_string_value(json_object_get(found, "replayed")) ?: "-");
	assert_string_equal(found ? text : "", first);
	assert_int_equal(comparison.count, count);
	folder_remove("before");
	folder_remove("after");
}

static void compares_commands(void **state)
{
	const char **recorded = WORDS(COMMAND, OUT("one\\ntw", 6), OUT("o\\n", 2), EXIT(0));

	expect_differences(recorded, WORDS(COMMAND, OUT("one\\ntwo\\n", 8), EXIT(0)), 0, "");
	expect_differences(recorded, WORDS(COMMAND, OUT("one\\ntwo\\n", 8), EXIT(1)), 1,
			   "exit of command 1@0: exited, status 0 / exited, status 1");
	expect_differences(recorded, WORDS(COMMAND, OUT("one\\nt\\u001bo\\n", 8), EXIT(1)), 2,
			   "stdout of command 1@5: two\\n / t\\x1bo\\n");
	expect_differences(recorded, WORDS(COMMAND, OUT("one\\n", 4), EXIT(0)), 1,
			   "stdout of command 1@4: two\\n / -");
	expect_differences(recorded, WORDS("start {}"), 1, "command 1@0: a, as 0:0 in / / -");
}

static void compares_requests_in_any_order(void **state)
{
	const char **recorded = WORDS(COMMAND, ASK(1, "/a", "x", ",'data':'1'"),
				      ASK(2, "/a", "y", ",'data':'2'"), EXIT(0));

	expect_differences(recorded, WORDS(COMMAND, ASK(4, "/a", "y", ",'data':'2'"),
					   STREAM(5, ""), END(5, "cancelled"),
					   ASK(3, "/a", "x", ",'data':'1'"), EXIT(0)), 0, "");
	/* The one that changed does not take the place of the one that did not. */
	expect_differences(recorded, WORDS(COMMAND, ASK(1, "/a", "z", ",'data':'3'"),
					   ASK(2, "/a", "x", ",'data':'1'"), EXIT(1)), 2,
			   "body of request 2, POST /a@0: 2 / 3");
	expect_differences(recorded, WORDS(COMMAND, ASK(1, "/a", "x", ",'data':'1'"),
					   ASK(2, "/b", "z", ""), EXIT(0)), 1,
			   "request 2@0: POST /a / POST /b");
	expect_differences(recorded, WORDS(COMMAND, ASK(1, "/a", "y", ",'data':'2'"), EXIT(0)), 1,
			   "request 1@0: POST /a / -");
	expect_differences(WORDS(COMMAND, EXIT(0)), WORDS(COMMAND, ASK(1, "/a", "x", ""), EXIT(1)),
			   2, "request 1 of the replay@0: - / POST /a");
}

static void compares_what_requests_sent(void **state)
{
	expect_differences(WORDS(ASK(1, "/a", "x", MULTIPART ",'data':'--1'")),
			   WORDS(ASK(1, "/a", "x", MULTIPART ",'data':'--2'")), 0, "");
	expect_differences(WORDS(ASK(1, "/a", "x", MULTIPART ",'data':'--1 a'")),
			   WORDS(ASK(1, "/a", "y", MULTIPART ",'data':'--1 b'")), 1,
			   "body of request 1, POST /a@4: --1 a / --1 b");
	expect_differences(WORDS(STREAM(1, ",'data':'a'"), UP("bc")),
			   WORDS(STREAM(1, ",'data':'ab'"), UP("c")), 0, "");
	expect_differences(WORDS(STREAM(1, ""), UP("bc")), WORDS(STREAM(1, ""), UP("bd")), 1,
			   "body of request 1, STREAM tcp://h:1@1: bc / bd");
}

static void compares_changes(void **state)
{
	const char **recorded = WORDS(FILE_AT("/a", ",'mode':420,'data':'x'"),
				      FILE_AT("/b", ",'sha256':'1'"), ALL);

	expect_differences(recorded, recorded, 0, "");
	expect_differences(recorded, WORDS(FILE_AT("/a", ",'mode':420,'data':'y'"), recorded[1]), 1,
			   "file /a@0: x / y");
	expect_differences(recorded, WORDS(FILE_AT("/a", ",'mode':493,'data':'x'"), recorded[1]), 1,
			   "file /a@0: A file, mode 0644 / A file, mode 0755");
	expect_differences(recorded, WORDS(recorded[0], FILE_AT("/b", ",'sha256':'2'")), 1,
			   "file /b@0: A file, SHA-256 1 / A file, SHA-256 2");
	expect_differences(recorded, WORDS(recorded[0], FILE_AT("/c", "")), 2,
			   "file /b@0: A file / -");
	expect_differences(WORDS(ALL), WORDS(FILE_AT("/\\n", "")), 1, "file /\\n@0: - / A file");
	expect_differences(WORDS("changes {'complete':false}"), WORDS(FILE_AT("/c", "")), 0, "");
	expect_differences(WORDS(ALL), WORDS("changes {'complete':false}"), 1,
			   "the list of changes@0: complete / incomplete");
}

static void compares_copies(void **state)
{
	const char **whole = WORDS(COPY("out"), HOLE(0), SPARSE, COPIED);

	expect_differences(whole, whole, 0, "");
	expect_differences(whole, WORDS(COPY("out"), HOLE(1), SPARSE, COPIED), 1,
			   ". in copy 1@0: file, 11 bytes, SHA-256 "
			   "53b8f37506a07fdb87032ad6d4416e809b2289834f2bc583984b3a32b0f3a6db"
			   " / file, 11 bytes, SHA-256 "
			   "c8de9dae9fdfa36bf403feb4664200a332202076ffd2d9415c1ff8798948c9e0");
	/* The file was missing inside, and now is not. */
	expect_differences(WORDS(COPY("out"), FAILED(2)), whole, 1, "copy 1@0: failed / copied");
	/* In these, it may have been the host that failed. */
	expect_differences(WORDS(COPY("out"), SPARSE, FAILED(28)), whole, 0, "");
	expect_differences(WORDS(COPY("out"), FAILED(125)), whole, 0, "");
	expect_differences(WORDS(COPY("in"), FAILED(2)), WORDS(COPY("in"), COPIED), 0, "");
}

static void keeps_the_earliest_of_many(void **state)
{
	const char *events[3 * DIFFERENCES_KEPT + 1] = {};
	size_t count = ARRAY_SIZE(events) - 1;

	/* Changes are compared last. */
	events[0] = xstrdup(FILE_AT("/first", ""));
	for (size_t i = 1; i < count; i++)
		events[i] = xasprintf("request {'request':%zu}", i);
	expect_differences(events, WORDS("start {}"), count, "file /first@0: A file / -");
	while (count--)
		free((char *)events[count]);
}

/* @wanted has a line for each message: its type, wait, after, JSON and length. */
static void expect_answer(struct recorded_answers *answers, const char *request, const char *wanted)
{
	static struct channel_buffer buffer;
	__autojson json_t *fields = record_json(strchr(request, ' '));
	__autoclose int file = answers->answers.find(&answers->answers, fields, &err);
	__autofree char *text = NULL;
	struct message message;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	while (file >= 0 && channel_read(file, &buffer, &message) > 0) {
		fprintf(out, "%s %lu %u ", message.type == MESSAGE_HEAD ? "head" :
			message.type == MESSAGE_DOWN ? "down" : "end", message.wait_us,
			message.after);
		json_dumpf(message.json, out, JSON_COMPACT);
		fprintf(out, " %zu%.*s\n", message.len, !!message.len, (const char *)message.data);
		message_release(&message);
	}
	fclose(out);
	assert_string_equal(file < 0 ? strerrorname_np(-file) : text, wanted);
}

static void answers_by_key_and_then_by_url(void **state)
{
	__autofree char *large = xasprintf("traffic {'request':1,'direction':'down','data':'a%0*d',%s",
					   CHANNEL_DATA_MAX + 2, 0,
					   "'steps':[[1,20,1],[65538,30,2]]}");
	__cleanup(side_close) struct side_of_test side;
	__cleanup(answers_free) struct recorded_answers answers = { .folder = "." };

	side_open(&side, "ev",
		  WORDS(ASK(1, "/a", "x", ""), ASK(2, "/a", "y", ""), ASK(3, "/a", "x", ""),
			"response {'request':1,'status':200,'addr':'::1','wait_usec':10,'after':1}",
			END(2, "failed"), large, END(1, "complete"), END(3, "cancelled"),
			ASK(4, "/no", "z", ""), END(4, "denied"), ASK(5, "/bad", "b", ""),
			"traffic {'request':5,'direction':'down','data':'a','steps':[[2,0,0]]}"));
	expect_ok(answers_init(&answers, &side.index, &err), &err);
	expect_answer(&answers, ASK(1, "/a", "x", ""),
		      "head 10 1 {\"status\":200} 0\ndown 20 1 {} 1a\ndown 30 2 {} 655360\n"
		      "down 0 2 {} 20\nend 7 0 {\"outcome\":\"complete\"} 0\n");
	expect_answer(&answers, ASK(2, "/a", "x", ""),
		      "end 3600000007 0 {\"outcome\":\"cancelled\"} 0\n");
	expect_answer(&answers, ASK(3, "/b", "new", ""), "ENOENT");
	expect_answer(&answers, ASK(4, "/a", "new", ""), "end 7 0 {\"outcome\":\"failed\"} 0\n");
	expect_answer(&answers, ASK(5, "/a", "y", ""), "ENOENT");
	expect_answer(&answers, ASK(6, "/no", "z", ""), "ENOENT");
	expect_answer(&answers, ASK(7, "/bad", "b", ""), "EBADMSG");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(compares_commands),
		folder_test(compares_requests_in_any_order),
		folder_test(compares_what_requests_sent),
		folder_test(compares_changes),
		folder_test(compares_copies),
		folder_test(keeps_the_earliest_of_many),
		folder_test(answers_by_key_and_then_by_url),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
