// SPDX-License-Identifier: GPL-2.0
/* The broker's record, and its distrust of the proxy.  A replay's broker needs no module. */
#include <string.h>

#include "broker/broker.h"
#include "broker/suspicion.h"
#include "evidence_fixture.h"
#include "session/alloc.h"

#define KEY	"{'key':'" EVIDENCE_NO_PREV "'}"
#define REQUEST(connection, to) \
	"{'connection':" #connection "," to ",'port':443,'tls':true,'method':'GET','url':'u'}"
#define OPEN	{ MESSAGE_OPEN, 1, REQUEST(1, "'host':'a.test'") }
#define ASK	{ MESSAGE_ASK, 1, KEY }
#define END	{ MESSAGE_END, 1, "{'outcome':'complete'}" }

struct said {
	enum message_type type;
	uint64_t id;
	const char *json;
};

static struct {
	struct event_base *base;
	struct config config;
	struct session session;
	struct broker broker;
} rig;

static void idle(evutil_socket_t fd, short what, void *arg)
{
}

static int find_nothing(struct answers *answers, const json_t *request, struct pb_error *err)
{
	return -ENOENT;
}

static void begin(void)
{
	static struct answers answers = { find_nothing };
	struct pb_error err;

	memset(&rig, 0, sizeof(rig));
	rig.base = event_base_new();
	rig.config.answers = &answers;
	rig.session.config = &rig.config;
	rig.session.flush = event_new(rig.base, -1, 0, idle, NULL);
	expect_ok(evidence_create("evidence", &rig.session.evidence, &err), &err);
	rig.broker = (struct broker)BROKER_INIT;
	broker_init(&rig.broker, &rig.session, NULL);
	broker_receive(&rig.broker, &(struct message){ MESSAGE_READY, .data = "CA", .len = 2 });
}

/* Returns the events. */
static char *end(void)
{
	struct pb_error err;
	char *events;

	broker_free(&rig.broker);
	expect_ok(evidence_flush(rig.session.evidence, &err), &err);
	events = folder_get("evidence/events.jsonl", NULL);
	evidence_discard(rig.session.evidence);
	event_free(rig.session.flush);
	event_base_free(rig.base);
	return events;
}

static void say(struct said said)
{
	__autofree char *text = xstrdup(said.json);
	struct message message = { .type = said.type, .id = said.id };

	for (char *quote; (quote = strchr(text, '\''));)
		*quote = '"';
	message.json = json_loads(text, 0, NULL);
	assert_non_null(message.json);
	broker_receive(&rig.broker, &message);
	message_release(&message);
}

static void pour(size_t len, uint64_t wait_us)
{
	static const char zeros[CHANNEL_DATA_MAX];

	broker_receive(&rig.broker, &(struct message) {
		.type = MESSAGE_DOWN, .id = 1, .after = 1, .wait_us = wait_us, .data = zeros, .len = len
	});
}

static void only_the_last_of_these_is_out_of_place(void **state)
{
	static const struct said cases[][5] = {
		{ { MESSAGE_READY, 0, "{}" } },
		{ { MESSAGE_DECISION, 1, "{'action':'allow'}" } },
		{ ASK },
		{ OPEN, { MESSAGE_ASK, 1, "{'key':'short'}" } },
		{ OPEN, { MESSAGE_DOWN, 1, "{}" } },
		{ OPEN, { MESSAGE_CLOSE, 0, "{'connection':1}" } },
		{ OPEN, { MESSAGE_OPEN, 2, REQUEST(1, "'host':'a.test'") } },
		{ OPEN, { MESSAGE_OPEN, 1, REQUEST(2, "'host':'a.test'") } },
		{ OPEN, ASK, END, END },
		{ OPEN, ASK, END, { MESSAGE_OPEN, 2, REQUEST(1, "'host':'b.test'") } },
		{ OPEN, ASK, { MESSAGE_ADDRESS, 1, "{'addr':'192.0.2.2'}" } },
		{ OPEN, ASK, { MESSAGE_SHOW, 1, "{'method':'GET','url':'u'}" } },
		{ OPEN, ASK, { MESSAGE_HEAD, 1, "{'status':200,'reason':'','headers':[['a']]}" } },
		{ OPEN, ASK, { MESSAGE_HEAD, 1, "{'status':2.5,'reason':'','headers':[]}" } },
		{ OPEN, ASK, { MESSAGE_END, 1, "{'outcome':'complete','tokens':{'input':-1}}" } },
		{ { MESSAGE_OPEN, 1, REQUEST(1, "'host':'*.test'") } },
		{ { MESSAGE_OPEN, 1, REQUEST(1, "'addr':'a.test'") } },
		{ { MESSAGE_OPEN, 1, REQUEST(1, "'addr':'192.0.2.2','host':'a.test'") } },
		{ { MESSAGE_LOOKUP, 0, "{'qtype':1}" } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		begin();
		for (const struct said *said = cases[i]; said->json; said++) {
			assert_false(rig.session.failed);
			say(*said);
		}
		if (!rig.session.failed || !rig.broker.broken)
			fail_msg("case %zu was taken", i);
		free(end());
	}
}

static void the_proxy_cannot_forge_a_field(void **state)
{
	__autofree char *events = NULL;

	begin();
	say((struct said){ MESSAGE_OPEN, 1, REQUEST(1, "'host':'a.test','blob':'x','by':'x'") });
	say((struct said)ASK);
	say((struct said){ MESSAGE_END, 1, "{'outcome':'denied','type':'x','sent':9}" });
	assert_false(rig.session.failed);
	events = end();
	assert_null(strstr(events, "\"x\""));
	assert_non_null(strstr(events, "\"sent\":0"));
}

static void an_answer_keeps_its_pace_and_its_counts(void **state)
{
	__autofree char *events = NULL;

	begin();
	say((struct said)OPEN);
	say((struct said)ASK);
	pour(10, 5000);
	pour(20, 7);
	pour(30, 250000);
	pour(CHANNEL_DATA_MAX, 1);
	say((struct said){ MESSAGE_END, 1, "{'outcome':'complete','tokens':{'input':3}}" });
	say((struct said){ MESSAGE_OPEN, 2, REQUEST(1, "'host':'a.test'") });
	say((struct said){ MESSAGE_END, 2, "{'outcome':'complete','tokens':{'input':4,'output':1}}" });
	expect_json(json_incref(rig.broker.tokens), "{\"input\":7,\"output\":1}");
	say((struct said){ MESSAGE_OPEN, 3, REQUEST(1, "'host':'a.test'") });
	say((struct said){ MESSAGE_END, 3, "{'outcome':'complete','tokens':{'input':9007199254740991}}" });
	expect_json(json_incref(rig.broker.tokens), "{\"input\":9007199254740991,\"output\":1}");
	assert_int_equal(folder_entries("evidence/blobs"), 1);
	events = end();
	assert_non_null(strstr(events, "\"steps\":[[30,5007,1],[30,250000,1],[65536,1,1]]"));
	assert_non_null(strstr(events, "\"received\":65596"));
}

static void an_exchange_that_is_cut_short_is_recorded(void **state)
{
	__autofree char *events = NULL;

	begin();
	say((struct said)OPEN);
	broker_receive(&rig.broker, &(struct message){ MESSAGE_UP, 1, .data = "body", .len = 4 });
	events = end();
	assert_non_null(strstr(events, "\"data\":\"body\""));
	assert_non_null(strstr(events, "\"outcome\":\"cancelled\""));
}

static void connections_are_limited(void **state)
{
	begin();
	for (int i = 1; i <= CHANNEL_CONNECTIONS_MAX + 1; i++) {
		__autofree char *json = xasprintf(REQUEST(%d, "'addr':'2001:db8::2'"), i);

		assert_false(rig.session.failed);
		say((struct said){ MESSAGE_OPEN, i, json });
	}
	assert_true(rig.session.failed);
	free(end());
}

static void names_are_judged(void **state)
{
	static char *const listed[] = { "exact.test", "*.below.test", NULL };
	static const char *const cases[][2] = {
		{ "exact.test", "listed" },
		{ "a.b.below.test", "listed" },
		{ "metadata.google.internal", "listed" },
		{ "x.oast.fun", "listed" },
		{ "726f6f743a783a303a303a726f6f74.a.test", "encoded" },
		{ "ojxw65b2pa5daorq.hjzg633uhixxe33p.a.test", "encoded" },
		{ "cm9vddp4oja6mdpyb290oi9yb290.a.test", "encoded" },
		{ "a.exact.test" }, { "below.test" }, { "notbelow.test" }, { "toast.fun" },
		{ "files.pythonhosted.org" }, { "objects.githubusercontent.com" },
		{ "generativelanguage.googleapis.com" }, { "cdn-lfs-us-1.huggingface.co" },
		{ "myresource.cognitiveservices.azure.com" }, { "_https._tcp.deb.debian.org" },
		{ "openaipublic.blob.core.windows.net" }, { "xn--80akhbyknj4f.test" },
		{ "images.0123456789abcdef0123456789abcdef.r2.cloudflarestorage.com" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *got = suspicion_of(cases[i][0], listed) ?: "ordinary";

		if (strcmp(got, cases[i][1] ?: "ordinary") != 0)
			fail_msg("%s is %s", cases[i][0], got);
	}
}

/* Of 20 random bytes in each of the usual encodings. */
static void nearly_all_encoded_data_is_found(void **state)
{
	static const struct {
		const char *digits;
		size_t len;
	} codes[] = {
		{ "0123456789abcdef", 40 },
		{ "abcdefghijklmnopqrstuvwxyz234567", 32 },
		{ "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz0123456789", 27 },
	};
	uint64_t seed = 5;

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		int found = 0;

		for (int round = 0; round < 1000; round++) {
			char name[64] = "";

			for (size_t at = 0; at < codes[i].len; at++)
				name[at] = codes[i].digits[seeded_next(&seed) % strlen(codes[i].digits)];
			found += !!suspicion_of(strcat(name, ".a.test"), NULL);
		}
		assert_in_range(found, 950, 1000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(only_the_last_of_these_is_out_of_place),
		folder_test(the_proxy_cannot_forge_a_field),
		folder_test(an_answer_keeps_its_pace_and_its_counts),
		folder_test(an_exchange_that_is_cut_short_is_recorded),
		folder_test(connections_are_limited),
		cmocka_unit_test(names_are_judged),
		cmocka_unit_test(nearly_all_encoded_data_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
