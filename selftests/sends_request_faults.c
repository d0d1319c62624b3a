// SPDX-License-Identifier: GPL-2.0
/* A request that meets a fault is never allowed by it, and a connection never goes unattributed. */
#include <arpa/inet.h>

#include "wire_test.h"
#include "fault.h"
#include "module.h"
#include "request.h"

#define PAYLOAD		"the payload"
#define FIRST_SOURCE	10000

struct bench {
	struct wire *wire;
	struct pb_error err;
	struct news news;
	struct pb_hold hold;
	unsigned int found;
};

static int found_hold(const struct pb_hold *hold, void *arg)
{
	struct bench *b = arg;

	b->found++;
	b->hold = *hold;
	return 0;
}

static unsigned int count_holds(struct bench *b)
{
	struct box *box = &b->wire->box;

	b->found = 0;
	REQUIRE(!pb_hold_each(box->client, box->name, found_hold, b, &b->err));
	return b->found;
}

/* ENOMEM says that nothing was done; after another error just the answer may be lost. */
static bool is_consistent(int err, bool done)
{
	return done ? err != -ENOMEM : err;
}

/* A fault can leave the owner, which cannot be replaced, with half an answer. */
static void settle_down(struct bench *b)
{
	struct box *box = &b->wire->box;

	while (pb_client_dispatch(box->client, &b->err))
		;
	fault_look(box, &b->news);
}

static void walk_request(struct __test_metadata *_metadata, struct bench *b)
{
	struct pb_request request = request_to("a.test", NULL);
	struct box *box = &b->wire->box;
	const uint64_t *rises = b->news.rises;
	struct pb_ruling ruling;
	struct walk walk = {};
	unsigned int waiting;
	int err;

	request.payload = request_file(PAYLOAD, strlen(PAYLOAD));
	while (walk_next(&walk, "REQUEST")) {
		settle_down(b);
		ruling.hold = 0;
		err = FAULTY(&walk, pb_request(box->client, box->name, &request, &ruling, &b->err));
		walk.failed = err;
		settle_down(b);
		waiting = count_holds(b);
		EXPECT_NE(PBOX_ACTION_ALLOW, ruling.action);
		EXPECT_TRUE(is_consistent(err, waiting));
		/* A fault in the owner's own read drops an event that was delivered. */
		if (err != -EFAULT) {
			EXPECT_TRUE(news_tell(&b->news, PBOX_EVENT_HELD, rises[PBOX_COUNTER_HOLDS]));
			EXPECT_TRUE(news_tell(&b->news, PBOX_EVENT_SETTLED,
					      rises[PBOX_COUNTER_CANCELLED]));
		}
		if (waiting)
			ASSERT_EQ(0, pb_hold_cancel(box->client, b->hold.id, &b->err));
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
}

static void walk_request_hold(struct __test_metadata *_metadata, struct bench *b)
{
	struct walk reading = {}, cancelling = {};
	struct box *box = &b->wire->box;
	int err;

	while (walk_next(&cancelling, "HOLD_CANCEL")) {
		if (!count_holds(b))
			request_hold(box, request_to("a.test", NULL), PAYLOAD, strlen(PAYLOAD));
		ASSERT_EQ(1, count_holds(b));
		err = FAULTY(&cancelling, pb_hold_cancel(box->client, b->hold.id, &b->err));
		cancelling.failed = err;
		settle_down(b);
		EXPECT_TRUE(is_consistent(err, !count_holds(b)));
	}
	EXPECT_FALSE(cancelling.failed);
	EXPECT_LT(0, cancelling.failures);

	request_hold(box, request_to("a.test", NULL), PAYLOAD, strlen(PAYLOAD));
	ASSERT_EQ(1, count_holds(b));
	while (walk_next(&reading, "HOLD_READ, of a request")) {
		char bytes[sizeof(PAYLOAD)] = {};

		reading.failed = FAULTY(&reading, pb_hold_read_part(box->client, &b->hold, 0, bytes,
								    b->hold.length, &b->err));
		settle_down(b);
		if (!reading.failed)
			EXPECT_STREQ(PAYLOAD, bytes);
	}
	EXPECT_FALSE(reading.failed);
	EXPECT_LT(0, reading.failures);
}

TEST_F_TIMEOUT(wire, requests_of_a_proxy, FAULT_TIMEOUT)
{
	struct bench b = { .wire = &self->wire };
	struct box *box = &self->wire.box;
	struct walk creation = {};

	request_prepare(box);
	fault_watch(box);
	while (walk_next(&creation, "SANDBOX_NEW, with a proxy")) {
		creation.failed = FAULTY(&creation,
					 pb_sandbox_new(box->client, &box->config, NULL, &b.err));
		while (pb_client_dispatch(box->client, &b.err))
			;
		pb_sandbox_del(box->client, box->name, NULL, &b.err);
		ASSERT_TRUE(EVENTUALLY(module_is_idle()));
	}
	EXPECT_FALSE(creation.failed);
	ASSERT_EQ(0, box_register(box));
	walk_request(_metadata, &b);
	walk_request_hold(_metadata, &b);
}

static int try_connect(unsigned int action, struct walk *walk)
{
	struct sockaddr_in to = { AF_INET, htons(REQUEST_PORT), { inet_addr(OUTSIDE4) } };
	struct sockaddr_in from = { AF_INET, htons(FIRST_SOURCE + walk->serial) };
	__autoclose int fd = socket(AF_INET, SOCK_STREAM, 0);

	REQUIRE(!bind(fd, (struct sockaddr *)&from, sizeof(from)));
	return FAULTY(walk, connect(fd, (struct sockaddr *)&to, sizeof(to))) ? -errno : 0;
}

INSIDE(caller)
{
	return subject_serve(arg, try_connect);
}

TEST_F_TIMEOUT(wire, connections_to_a_proxy, FAULT_TIMEOUT)
{
	struct pb_request request = request_to("a.test", NULL);
	struct wire *w = &self->wire;
	struct pb_ruling ruling;
	struct subject subject;
	struct walk walk = {};

	request_prepare(&w->box);
	ASSERT_EQ(0, wire_start(w));
	ASSERT_EQ(0, listen(wire_outside(w, SOCK_STREAM, REQUEST_PORT), SOMAXCONN));
	subject_start(&subject, &w->box, "caller");
	while (walk_next(&walk, "connect")) {
		subject_begin(&subject, 0, &walk);
		walk.failed = subject_finish(&subject, &walk);
		request.source_port = FIRST_SOURCE + walk.serial;
		ASSERT_EQ(0, pb_request(w->box.client, w->box.name, &request, &ruling, &w->box.err));
		EXPECT_TRUE(walk.failed || ruling.pid == subject.pid);
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
	EXPECT_EQ(0, subject_stop(&subject));
}

FAULT_HARNESS_MAIN
