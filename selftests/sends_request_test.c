// SPDX-License-Identifier: GPL-2.0
/* Holds of requests, as their owner makes and ends them. */
#include <fcntl.h>
#include <sys/file.h>

#include "wire_test.h"
#include "request.h"

#define HOLDS_MAX	16384

static int start(struct wire *w)
{
	request_prepare(&w->box);
	return wire_register(w);
}

static int ask(struct wire *w, const struct pb_request *request)
{
	struct pb_ruling ruling;

	return pb_request(w->box.client, w->box.name, request, &ruling, &w->box.err);
}

static int count_event(const struct pb_event *event, void *counts)
{
	((unsigned int *)counts)[event->type]++;
	return 0;
}

static int keep_hold(const struct pb_hold *hold, void *copy)
{
	*(struct pb_hold *)copy = *hold;
	return 0;
}

WIRE_TEST(a_hold_shows_what_was_asked)
{
	static char bytes[3 * PBOX_CHUNK_MAX + 5], url[PBOX_URL_SIZE + 1], host[PBOX_HOST_SIZE];
	struct pb_request request = request_to(memset(host, 'h', sizeof(host) - 1), NULL);
	unsigned int i, events[__PBOX_CMD_COUNT] = {};
	__autofree void *payload = NULL;
	struct pb_hold holds[4];
	struct box *box = &w->box;
	uint64_t id;

	ASSERT_EQ(0, start(w));
	pb_client_on_event(box->client, count_event, events);
	for (i = 0; i < sizeof(bytes); i++)
		bytes[i] = i % 251;
	request.url = memset(url, '\xff', sizeof(url) - 1);
	request.method = "A-METHOD-OF-THIRTY-ONE-LETTERS.";
	id = request_hold(box, request, bytes, sizeof(bytes));
	url[PBOX_URL_SIZE - 1] = '\0';

	holds[0] = wire_event(w, PBOX_EVENT_HELD)->hold;
	ASSERT_EQ(0, pb_hold_get(w->listener, id, &holds[1], &box->err));
	ASSERT_EQ(0, pb_hold_each(w->listener, NULL, keep_hold, &holds[2], &box->err));
	ASSERT_EQ(0, pb_hold_read(w->listener, &holds[0], &payload, &box->err));
	EXPECT_EQ(0, memcmp(bytes, payload, sizeof(bytes)));
	EXPECT_EQ(sizeof(bytes), wire_counter(w, PBOX_COUNTER_BYTES_WAITING));

	EXPECT_EQ(-EPERM, pb_hold_cancel(w->listener, id, &box->err));
	EXPECT_EQ(0, pb_hold_cancel(box->client, id, &box->err));
	EXPECT_EQ(-ENOENT, pb_hold_cancel(box->client, id, &box->err));
	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_CANCELLED));
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_BYTES_WAITING));
	holds[3] = wire_event(w, PBOX_EVENT_SETTLED)->hold;
	for (i = 0; i < ARRAY_SIZE(holds); i++) {
		EXPECT_EQ(id, holds[i].id);
		EXPECT_EQ(PBOX_HOLD_REQUEST, holds[i].kind);
		EXPECT_STREQ(host, holds[i].dest.host);
		EXPECT_FALSE(pb_dest_has_addr(&holds[i].dest));
		EXPECT_EQ(IPPROTO_TCP, holds[i].dest.proto);
		EXPECT_EQ(REQUEST_PORT, holds[i].dest.port);
		EXPECT_STREQ(request.method, holds[i].method);
		EXPECT_STREQ(url, holds[i].url);
		EXPECT_TRUE(holds[i].truncated);
		EXPECT_EQ(sizeof(bytes), holds[i].length);
		EXPECT_EQ(0, holds[i].pid);
	}

	/* A name can resolve to the very address that stands for none. */
	request = request_to("a.test", "[::]");
	request.guard = 128;
	ASSERT_EQ(0, pb_hold_get(box->client, request_hold(box, request, "", 0), holds, &box->err));
	EXPECT_TRUE(pb_dest_has_addr(&holds[0].dest));
	EXPECT_FALSE(holds[0].truncated);

	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_DENY, "b.test"));
	EXPECT_EQ(0, request_hold(box, request_to("b.test", NULL), "", 0));
	EXPECT_EQ(2, events[PBOX_EVENT_HELD]);
	EXPECT_EQ(0, events[PBOX_EVENT_PAYLOAD] + events[PBOX_EVENT_RULED]);
	pb_client_on_event(box->client, box_ignore_event, NULL);
}

static void check_odd_files(struct __test_metadata *_metadata, struct wire *w)
{
	const struct {
		const char *path;
		int flags, error;
	} files[] = {
		{ "/", O_RDONLY, EINVAL },
		{ "/dev/zero", O_RDONLY, EINVAL },
		{ "/proc/self/status", O_RDONLY, EINVAL },
		{ "/proc/sys/kernel/hostname", O_RDONLY, EINVAL },
		{ "/sys/fs/cgroup/cgroup.procs", O_RDONLY, EINVAL },
		{ "/proc/self/ns/net", O_RDONLY, EINVAL },
		{ "/proc/self/exe", O_PATH, EBADF },
		{ w->box.dir, O_TMPFILE | O_WRONLY, EINVAL },
		{ "/proc/self/exe", O_RDONLY, 0 },
	};
	struct pb_request request = request_to("a.test", NULL);

	for (unsigned int i = 0; i < ARRAY_SIZE(files); i++) {
		request.payload = open(files[i].path, files[i].flags, 0600);
		ASSERT_LE(0, request.payload);
		EXPECT_EQ(-files[i].error, ask(w, &request))
			TH_LOG("%s", files[i].path);
		close(request.payload);
	}
	EXPECT_EQ(-EBADF, ask(w, &request));
	request.payload = open(w->box.dir, O_TMPFILE | O_RDWR | O_DIRECT, 0600);
	EXPECT_EQ(-EINVAL, ask(w, &request));
	request.payload = pb_client_fd(w->box.client);
	EXPECT_EQ(-EINVAL, ask(w, &request));
	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_HOLDS));
	EXPECT_EQ(0, wire_reject(w));
}

static bool is_unlocked(int fd)
{
	return !flock(fd, LOCK_EX | LOCK_NB);
}

WIRE_TEST(a_payload_is_a_plain_file_of_up_to_a_gigabyte)
{
	struct pb_request request = request_to("a.test", NULL);
	struct box *box = &w->box;
	char path[32], tail[4];
	struct pb_hold hold;
	int other;

	ASSERT_EQ(0, start(w));
	check_odd_files(_metadata, w);

	request.payload = request_file("", 0);
	ASSERT_EQ(4, pwrite(request.payload, "end!", 4, PBOX_REQUEST_MAX - 3));
	EXPECT_EQ(-EFBIG, ask(w, &request));
	ASSERT_EQ(0, ftruncate(request.payload, PBOX_REQUEST_MAX));
	for (int i = 0; i < 5; i++)
		ASSERT_EQ(0, ask(w, &request));
	EXPECT_EQ(5ULL * PBOX_REQUEST_MAX, wire_counter(w, PBOX_COUNTER_BYTES_WAITING));
	hold = wire_event(w, PBOX_EVENT_HELD)->hold;
	ASSERT_EQ(0, pb_hold_read_part(box->client, &hold, hold.length - 4, tail, 4, &box->err));
	EXPECT_EQ(0, memcmp(tail, "\0end", 4));
	EXPECT_EQ(-ERANGE, pb_hold_read_part(box->client, &hold, hold.length - 3, tail, 4, &box->err));
	ASSERT_EQ(0, ftruncate(request.payload, 2));
	EXPECT_EQ(-ENODATA, pb_hold_read_part(box->client, &hold, 0, tail, 4, &box->err));

	/* A lock lasts as long as its open file, which the holds keep until the owner goes. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", request.payload);
	other = open(path, O_RDONLY);
	ASSERT_EQ(0, flock(request.payload, LOCK_EX));
	close(request.payload);
	EXPECT_FALSE(is_unlocked(other));
	pb_client_close(box->client);
	ASSERT_EQ(0, pb_client_open(&box->client, &box->err));
	EXPECT_TRUE(EVENTUALLY(is_unlocked(other)));
	EXPECT_TRUE(EVENTUALLY(pb_sandbox_get(box->client, box->name, NULL, &box->err) == -ENOENT));
}

static int renew(struct box *box)
{
	return pb_sandbox_del(box->client, box->name, NULL, &box->err) ?: box_register(box);
}

WIRE_TEST(only_the_owner_of_a_proxy_asks)
{
	struct pb_request request = request_to("a.test", NULL), bad = request_to(NULL, NULL);
	struct box *box = &w->box;
	struct pb_ruling ruling;

	ASSERT_EQ(0, start(w));
	EXPECT_EQ(-EPERM, pb_request(w->listener, box->name, &request, &ruling, &box->err));
	EXPECT_EQ(-ENOENT, pb_request(box->client, "none", &request, &ruling, &box->err));
	EXPECT_EQ(-EINVAL, ask(w, &bad));
	bad = request;
	bad.guard = 128;
	EXPECT_EQ(-EINVAL, ask(w, &bad));
	bad = request;
	bad.dest.port = 0;
	EXPECT_EQ(-ERANGE, ask(w, &bad));
	bad = request;
	bad.payload = request_file("", 0);
	bad.method = "A-METHOD-OF-THIRTY-TWO-LETTERS..";
	EXPECT_EQ(-ENAMETOOLONG, ask(w, &bad));

	box->config.net_mode = PBOX_NET_HOLD;
	ASSERT_EQ(0, renew(box));
	EXPECT_EQ(-EOPNOTSUPP, ask(w, &request));
	EXPECT_EQ(-EOPNOTSUPP, wire_rule(w, PBOX_ACTION_DENY, "a.test"));
	EXPECT_NE(NULL, strstr(box->err.text, "--net record"));

	box->config.net_mode = PBOX_NET_RECORD;
	box->config.owned = false;
	EXPECT_EQ(-EINVAL, renew(box));
}

WIRE_TEST(a_request_meets_its_deadline)
{
	static const uint64_t timeouts[] = { 0, NSEC_PER_SEC / 10 };
	struct box *box = &w->box;

	w->quiet = true;
	ASSERT_EQ(0, start(w));
	for (unsigned int i = 0; i < ARRAY_SIZE(timeouts); i++) {
		box->config.hold_timeout = timeouts[i];
		ASSERT_EQ(0, renew(box));
		EXPECT_NE(0, request_hold(box, request_to("a.test", NULL), "", 0));
		EXPECT_TRUE(wire_counts(w, PBOX_COUNTER_EXPIRED, 1));
	}
}

static void set_buffer(struct pb_client *client, int size)
{
	REQUIRE(!setsockopt(pb_client_fd(client), SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)));
}

static void drain(struct box *box)
{
	while (pb_client_dispatch(box->client, &box->err))
		;
}

/* Another client gives the verdicts, so that the owner reads nothing meanwhile. */
WIRE_TEST(an_owner_that_is_behind_neither_waits_nor_loses_a_hold)
{
	struct pb_request request = request_to("a.test", NULL);
	unsigned int events[__PBOX_CMD_COUNT] = {};
	struct box *box = &w->box;
	uint64_t ids[32];
	int i;

	ASSERT_EQ(0, start(w));
	pb_client_on_event(box->client, count_event, events);
	for (i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = request_hold(box, request, "", 0);

	/* Over the quarter at which a send would wait. */
	set_buffer(box->client, 16384);
	for (i = 0; i < 12; i++)
		ASSERT_EQ(0, pb_verdict(w->listener, ids[i], PBOX_ACTION_DENY, 0, &box->err));
	EXPECT_EQ(0, pb_hold_cancel(box->client, ids[i++], &box->err));
	for (; i < 24; i++)
		ASSERT_EQ(0, pb_verdict(w->listener, ids[i], PBOX_ACTION_DENY, 0, &box->err));
	EXPECT_NE(0, request_hold(box, request, "", 0));
	EXPECT_EQ(24, events[PBOX_EVENT_SETTLED]);

	/* Beyond full. */
	set_buffer(box->client, 0);
	for (; i < ARRAY_SIZE(ids); i++)
		ASSERT_EQ(0, pb_verdict(w->listener, ids[i], PBOX_ACTION_DENY, 0, &box->err));
	EXPECT_EQ(0, request_hold(box, request, "", 0));
	drain(box);
	set_buffer(box->client, 1 << 20);
	EXPECT_EQ(ARRAY_SIZE(ids) + 1, wire_counter(w, PBOX_COUNTER_HOLDS));
	EXPECT_EQ(ARRAY_SIZE(ids) + 1, events[PBOX_EVENT_HELD]);
	EXPECT_EQ(ARRAY_SIZE(ids), events[PBOX_EVENT_SETTLED]);
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_EVENTS_LOST));
	pb_client_on_event(box->client, box_ignore_event, NULL);
}

WIRE_TEST(a_full_queue_refuses_a_request)
{
	struct pb_request request = request_to("a.test", NULL);
	struct box *box = &w->box;
	uint64_t first;

	w->quiet = true;
	ASSERT_EQ(0, start(w));
	first = request_hold(box, request, "", 0);
	request.payload = request_file("", 0);
	for (int i = 1; i < HOLDS_MAX; i++)
		ASSERT_EQ(0, ask(w, &request));
	EXPECT_EQ(-ENOBUFS, ask(w, &request));
	EXPECT_NE(NULL, strstr(box->err.text, "queue is full"));
	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_QUEUE_FULL));
	EXPECT_EQ(0, pb_hold_cancel(box->client, first, &box->err));
	EXPECT_EQ(0, ask(w, &request));
}

TEST_HARNESS_MAIN
