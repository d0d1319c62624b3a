// SPDX-License-Identifier: GPL-2.0
/* The client library, against the module. */
#include <linux/netlink.h>
#include <poll.h>
#include <sys/socket.h>

#include "harness.h"
#include "box.h"

FIXTURE(client) {
	struct box box;
	struct pb_client *client;
	struct pb_status status;
	struct pb_error err;
	int execs;
};

static int count_exec(const struct pb_event *event, void *arg)
{
	*(int *)arg += event->type == PBOX_EVENT_EXEC;
	return 0;
}

FIXTURE_SETUP(client)
{
	ASSERT_EQ(0, box_start(&self->box));
	ASSERT_EQ(0, pb_client_open(&self->client, &self->err));
	pb_client_on_event(self->client, count_exec, &self->execs);
	ASSERT_EQ(0, pb_listen(self->client, self->box.name, PBOX_EVENT_BIT(PBOX_EVENT_EXEC),
			       &self->err));
}

FIXTURE_TEARDOWN(client)
{
	pb_client_close(self->client);
	EXPECT_EQ(0, box_destroy(&self->box));
}

static int exec_once(const struct box *box)
{
	return box_wait(box_spawn(box, (const char *const []){ "/bin/true", NULL }));
}

TEST_F(client, events_come_while_a_request_waits)
{
	ASSERT_EQ(0, exec_once(&self->box));
	ASSERT_EQ(0, pb_sandbox_get(self->client, self->box.name, &self->status, &self->err));
	EXPECT_EQ(1, self->execs);
	EXPECT_STREQ(self->box.name, self->status.name);
	EXPECT_EQ(0, pb_client_dispatch(self->client, &self->err));
}

TEST_F(client, errors_are_in_the_words_of_the_module)
{
	EXPECT_EQ(-ENOENT, pb_sandbox_get(self->client, "none", &self->status, &self->err));
	EXPECT_STREQ("no such sandbox", self->err.text);
}

/* A real event, and then the same bytes from another socket of this test. */
TEST_F(client, only_the_kernel_is_believed)
{
	struct pollfd own = { .fd = pb_client_fd(self->client), .events = POLLIN };
	__autoclose int other = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
	struct sockaddr_nl address;
	socklen_t size = sizeof(address);
	char event[PBOX_MESSAGE_MAX];
	ssize_t len;

	ASSERT_EQ(0, exec_once(&self->box));
	len = recv(own.fd, event, sizeof(event), MSG_PEEK | MSG_DONTWAIT);
	ASSERT_EQ(1, pb_client_dispatch(self->client, &self->err));

	ASSERT_EQ(0, getsockname(own.fd, (struct sockaddr *)&address, &size));
	ASSERT_EQ(len, sendto(other, event, len, 0, (struct sockaddr *)&address, size));
	ASSERT_EQ(1, poll(&own, 1, 0));
	EXPECT_EQ(0, pb_client_dispatch(self->client, &self->err));
	EXPECT_EQ(1, self->execs);
}

TEST_F(client, it_goes_on_after_an_overflow)
{
	int size = 4096, runs = 24;

	ASSERT_EQ(0, setsockopt(pb_client_fd(self->client), SOL_SOCKET, SO_RCVBUF, &size,
				sizeof(size)));
	for (int i = 0; i < runs; i++)
		ASSERT_EQ(0, exec_once(&self->box));
	ASSERT_EQ(0, pb_sandbox_get(self->client, self->box.name, &self->status, &self->err));
	EXPECT_EQ(runs, self->status.counters[PBOX_COUNTER_EXECS]);
	EXPECT_LT(self->execs, runs);
	EXPECT_EQ(-ENOBUFS, pb_client_dispatch(self->client, &self->err));

	ASSERT_EQ(0, exec_once(&self->box));
	EXPECT_EQ(1, pb_client_dispatch(self->client, &self->err));
}

static int count_down(const struct pb_rule *rule, void *arg)
{
	return --*(int *)arg ? 0 : -ECANCELED;
}

/* More rules than one part of a dump holds. */
TEST_F(client, a_callback_ends_a_walk)
{
	const int rules = 600;
	struct pb_dest dest;
	int left = 2;

	ASSERT_EQ(0, pb_parse_dest("192.0.2.1", &dest, &self->err));
	for (dest.port = 1; dest.port <= rules; dest.port++)
		ASSERT_EQ(0, pb_rule_add(self->client, self->box.name, PBOX_ACTION_DENY, &dest, NULL,
					 &self->err));
	pb_fail(&self->err, EIO, "untouched");
	EXPECT_EQ(-ECANCELED, pb_rule_each(self->client, NULL, count_down, &left, &self->err));
	EXPECT_EQ(0, left);
	EXPECT_STREQ("untouched", self->err.text);

	left = rules + 1;
	EXPECT_EQ(0, pb_rule_each(self->client, self->box.name, count_down, &left, &self->err));
	EXPECT_EQ(1, left);
}

TEST_HARNESS_MAIN
