// SPDX-License-Identifier: GPL-2.0
/*
 * A request that meets a fault is done wholly or not at all.  ENOMEM says that it
 * was not; after another error it may be just the answer that was lost.
 */
#include "wire_test.h"
#include "fault.h"
#include "module.h"

#define PAYLOAD		"the payload"

/* Each try has a new client, as a fault can leave one with half an answer. */
struct bench {
	struct wire *wire;
	struct pb_client *client;
	struct pb_error err;
	struct news news;
	struct pb_dest dest;
	struct pb_hold hold;
	uint64_t rule;
	unsigned int found;
	int udp;
};

static int found_sandbox(const struct pb_status *status, void *arg)
{
	((struct bench *)arg)->found++;
	return 0;
}

static int found_hold(const struct pb_hold *hold, void *arg)
{
	struct bench *b = arg;

	b->found++;
	b->hold = *hold;
	return 0;
}

static int found_rule(const struct pb_rule *rule, void *arg)
{
	struct bench *b = arg;

	b->found++;
	b->rule = rule->id;
	return 0;
}

static unsigned int count_holds(struct bench *b)
{
	struct box *box = &b->wire->box;

	b->found = 0;
	REQUIRE(!pb_hold_each(box->client, box->name, found_hold, b, &b->err));
	return b->found;
}

static unsigned int count_rules(struct bench *b)
{
	struct box *box = &b->wire->box;

	b->found = 0;
	REQUIRE(!pb_rule_each(box->client, box->name, found_rule, b, &b->err));
	return b->found;
}

static void reconnect(struct bench *b)
{
	pb_client_close(b->client);
	REQUIRE(!pb_client_open(&b->client, &b->err));
	b->found = 0;
}

static bool is_consistent(int err, bool done)
{
	return done ? err != -ENOMEM : err;
}

static int get_status(struct bench *b)
{
	return pb_sandbox_get(b->client, b->wire->box.name, NULL, &b->err);
}

static int list_sandboxes(struct bench *b)
{
	return pb_sandbox_each(b->client, found_sandbox, b, &b->err) ?: b->found ? 0 : -ENODATA;
}

static int listen_to_all(struct bench *b)
{
	return pb_listen(b->client, NULL, 0, &b->err);
}

static int get_hold(struct bench *b)
{
	struct pb_hold hold;

	return pb_hold_get(b->client, b->hold.id, &hold, &b->err);
}

static int list_holds(struct bench *b)
{
	return pb_hold_each(b->client, NULL, found_hold, b, &b->err) ?: b->found ? 0 : -ENODATA;
}

static int read_hold(struct bench *b)
{
	__autofree void *payload = NULL;

	return pb_hold_read(b->client, &b->hold, &payload, &b->err) ?:
	       memcmp(payload, PAYLOAD, strlen(PAYLOAD)) ? -ENODATA : 0;
}

static int list_rules(struct bench *b)
{
	return pb_rule_each(b->client, NULL, found_rule, b, &b->err) ?: b->found ? 0 : -ENODATA;
}

static int add_rule(struct bench *b)
{
	return pb_rule_add(b->client, b->wire->box.name, PBOX_ACTION_ALLOW, &b->dest, NULL, &b->err);
}

static int allow_once(struct bench *b)
{
	return pb_verdict(b->client, b->hold.id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE, &b->err);
}

static int allow_flow(struct bench *b)
{
	return pb_verdict(b->client, b->hold.id, PBOX_ACTION_ALLOW, PBOX_SCOPE_FLOW, &b->err);
}

static int allow_destination(struct bench *b)
{
	return pb_verdict(b->client, b->hold.id, PBOX_ACTION_ALLOW, PBOX_SCOPE_DESTINATION, &b->err);
}

struct request {
	const char *name;
	int (*make)(struct bench *b);
	bool adds_rule;
};

static void need_hold(struct bench *b)
{
	int fd;

	if (count_holds(b))
		return;
	fd = wire_socket(b->wire, OUTSIDE4, SOCK_DGRAM | SOCK_NONBLOCK);
	REQUIRE(wire_send(b->wire, fd, PAYLOAD, OUTSIDE4) > 0 && !CALL(b->wire, close, fd));
	REQUIRE(count_holds(b) == 1);
}

static void walk_questions(struct __test_metadata *_metadata, struct bench *b)
{
	static const struct request questions[] = {
		{ "SANDBOX_GET", get_status }, { "SANDBOX_GET, dump", list_sandboxes },
		{ "LISTEN", listen_to_all }, { "HOLD_GET", get_hold }, { "HOLD_GET, dump", list_holds },
		{ "HOLD_READ", read_hold }, { "RULE_GET, dump", list_rules },
	};
	unsigned int i;
	int err;

	need_hold(b);
	for (i = 0; i < ARRAY_SIZE(questions); i++) {
		struct walk walk = {};

		while (walk_next(&walk, questions[i].name)) {
			reconnect(b);
			err = FAULTY(&walk, questions[i].make(b));
			walk.failed = err;
			EXPECT_NE(-ENODATA, err);
		}
		EXPECT_FALSE(walk.failed);
		EXPECT_LT(0, walk.failures);
	}
	EXPECT_EQ(1, count_holds(b));
	EXPECT_EQ(0, wire_packets(b->wire));
}

static void walk_rule_deletion(struct __test_metadata *_metadata, struct bench *b)
{
	struct box *box = &b->wire->box;
	struct walk walk = {};
	bool done;
	int err;

	while (walk_next(&walk, "RULE_DEL")) {
		b->rule = wire_rule(b->wire, PBOX_ACTION_DENY, OUTSIDE4_B);
		reconnect(b);
		fault_look(box, &b->news);
		err = FAULTY(&walk, pb_rule_del(b->client, box->name, b->rule, &b->err));
		walk.failed = err;
		done = !count_rules(b);
		fault_look(box, &b->news);
		EXPECT_TRUE(is_consistent(err, done));
		EXPECT_TRUE(news_tell(&b->news, PBOX_EVENT_RULE_REMOVED, done));
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
}

static void walk_approval(struct __test_metadata *_metadata, struct bench *b,
			  const struct request *request)
{
	struct box *box = &b->wire->box;
	struct walk walk = {};
	unsigned int rules;
	bool done;
	int err;

	while (walk_next(&walk, request->name)) {
		need_hold(b);
		reconnect(b);
		fault_look(box, &b->news);
		err = FAULTY(&walk, request->make(b));
		walk.failed = err;
		done = !count_holds(b);
		rules = count_rules(b);
		fault_look(box, &b->news);
		EXPECT_TRUE(is_consistent(err, done));
		EXPECT_EQ(done && request->adds_rule, rules);
		EXPECT_TRUE(news_tell(&b->news, PBOX_EVENT_SETTLED, done));
		EXPECT_TRUE(news_tell(&b->news, PBOX_EVENT_RULE_ADDED, rules));
		if (done)
			EXPECT_TRUE(wire_receives_text(b->udp, PAYLOAD));
		EXPECT_EQ(done, wire_packets(b->wire));
		if (rules)
			ASSERT_EQ(0, pb_rule_del(box->client, box->name, b->rule, &b->err));
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
}

TEST_F_TIMEOUT(wire, requests_on_holds_and_rules, FAULT_TIMEOUT)
{
	static const struct request approvals[] = {
		{ "VERDICT, once", allow_once },
		{ "VERDICT, flow", allow_flow },
		{ "VERDICT, destination", allow_destination, true },
		{ "RULE_ADD", add_rule, true },
	};
	struct wire *w = &self->wire;
	struct bench b = { .wire = w };
	unsigned int i;

	w->box.config.owned = true;
	w->quiet = true;
	ASSERT_EQ(0, wire_start(w));
	fault_watch(&w->box);
	b.udp = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	ASSERT_EQ(0, pb_parse_dest(OUTSIDE4, &b.dest, &b.err));
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_DENY, OUTSIDE4_B));

	walk_questions(_metadata, &b);
	walk_rule_deletion(_metadata, &b);
	for (i = 0; i < ARRAY_SIZE(approvals); i++)
		walk_approval(_metadata, &b, &approvals[i]);
	pb_client_close(b.client);
}

static bool exists(struct box *box)
{
	int err = pb_sandbox_get(box->client, box->name, NULL, &box->err);

	REQUIRE(!err || err == -ENOENT);
	return !err;
}

static void walk_creation(struct __test_metadata *_metadata, struct bench *b, const char *name)
{
	struct box *box = &b->wire->box;
	struct walk walk = {};
	int err;

	while (walk_next(&walk, name)) {
		reconnect(b);
		err = FAULTY(&walk, pb_sandbox_new(b->client, &box->config, NULL, &b->err));
		walk.failed = err;
		EXPECT_TRUE(is_consistent(err, exists(box)));
		if (exists(box))
			ASSERT_EQ(0, pb_sandbox_del(box->client, box->name, NULL, &box->err));
		ASSERT_TRUE(EVENTUALLY(module_is_idle()));
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
}

TEST_F_TIMEOUT(wire, creation_and_deletion, FAULT_TIMEOUT)
{
	static const uint8_t seed[PBOX_SEED_SIZE];
	struct bench b = { .wire = &self->wire };
	struct box *box = &self->wire.box;
	struct walk deletion = {};
	int err;

	box->config.seed = seed;
	walk_creation(_metadata, &b, "SANDBOX_NEW");
	fault_pages(true);
	walk_creation(_metadata, &b, "SANDBOX_NEW, with pages");
	fault_pages(false);

	while (walk_next(&deletion, "SANDBOX_DEL")) {
		ASSERT_EQ(0, exists(box) ? 0 : box_register(box));
		reconnect(&b);
		err = FAULTY(&deletion, pb_sandbox_del(b.client, box->name, NULL, &b.err));
		deletion.failed = err;
		EXPECT_TRUE(is_consistent(err, !exists(box)));
	}
	EXPECT_FALSE(deletion.failed);
	EXPECT_LT(0, deletion.failures);
	pb_client_close(b.client);
	EXPECT_TRUE(EVENTUALLY(module_is_idle()));
}

FAULT_HARNESS_MAIN
