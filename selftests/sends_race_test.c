// SPDX-License-Identifier: GPL-2.0
/* Verdicts, deadlines, signals and close() race, and only what was approved arrives. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "wire_test.h"

#define SEED	1
#define THREADS	4
#define ROUNDS	150
#define TAGS	(THREADS * ROUNDS)

static void ignore(int signal)
{
}

/* Each round sends its own tag, in one of several ways, and closes whatever came of it. */
static void *sender(void *first_tag)
{
	struct sockaddr_in to = { AF_INET, htons(WIRE_PORT), { inet_addr(OUTSIDE4) } };
	uint32_t tag = (uintptr_t)first_tag, end = tag + ROUNDS;
	unsigned int seed = SEED + tag;

	for (; tag < end; tag++) {
		int type = rand_r(&seed) % 2 ? SOCK_STREAM : SOCK_DGRAM;
		int fd = socket(AF_INET, type | (rand_r(&seed) % 4 ? 0 : SOCK_NONBLOCK), 0);

		REQUIRE(fd >= 0);
		if (!connect(fd, (struct sockaddr *)&to, sizeof(to)))
			send(fd, &tag, sizeof(tag),
			     MSG_NOSIGNAL | (rand_r(&seed) % 2 ? MSG_DONTWAIT : 0));
		if (rand_r(&seed) % 2)
			shutdown(fd, rand_r(&seed) % 3);
		close(fd);
	}
	return NULL;
}

INSIDE(senders)
{
	const struct itimerval often = { { 0, 7000 }, { 0, 7000 } };
	struct sigaction action = { .sa_handler = ignore, .sa_flags = SA_RESTART };
	pthread_t threads[THREADS];
	sigset_t alarm;
	uintptr_t i;

	REQUIRE(!sigaction(SIGALRM, &action, NULL) && !setitimer(ITIMER_REAL, &often, NULL));
	for (i = 0; i < THREADS; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, sender, (void *)(i * ROUNDS)));
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	for (i = 0; i < THREADS; i++)
		REQUIRE(!pthread_join(threads[i], NULL));
	return 0;
}

struct operator {
	struct wire *wire;
	unsigned int seed;
	bool held[TAGS], approved[TAGS];
	unsigned int repeats;
};

static int operate(const struct pb_event *event, void *arg)
{
	struct operator *op = arg;
	uint32_t tag = 0;
	int choice;

	if (event->type == PBOX_EVENT_PAYLOAD) {
		memcpy(&tag, event->data, sizeof(tag));
		REQUIRE(tag < TAGS);
		op->repeats += op->held[tag];
		op->held[tag] = true;
	} else if (event->type != PBOX_EVENT_HELD || event->hold.kind != PBOX_HOLD_CONNECT) {
		return 0;
	}
	/* One in eight is left to its deadline. */
	choice = rand_r(&op->seed) % 8;
	if (choice && !wire_verdict(op->wire, event->hold.id,
				    choice > 2 ? PBOX_ACTION_ALLOW : PBOX_ACTION_DENY,
				    PBOX_SCOPE_ONCE) && event->type == PBOX_EVENT_PAYLOAD)
		op->approved[tag] = choice > 2;
	return 0;
}

/* Whether @fd has a tag to give.  It must be an approved one, that has not come before. */
static bool take_tag(struct __test_metadata *_metadata, struct operator *op, int fd)
{
	uint32_t tag;

	if (recv(fd, &tag, sizeof(tag), MSG_DONTWAIT) != sizeof(tag))
		return false;
	ASSERT_GT(TAGS, tag);
	EXPECT_TRUE(op->approved[tag]);
	op->approved[tag] = false;
	return true;
}

WIRE_TEST(only_approved_bytes_arrive_and_only_once)
{
	struct operator op = { .wire = w, .seed = SEED };
	unsigned int datagrams = 0, streams = 0;
	int tcp, udp, peer, status;
	struct pollfd events;
	uint64_t *counters;
	struct pb_status last;
	pid_t pid;

	w->box.config.hold_timeout = NSEC_PER_SEC / 5;
	ASSERT_EQ(0, wire_start(w));
	pb_client_on_event(w->listener, operate, &op);
	events = (struct pollfd){ pb_client_fd(w->listener), POLLIN };
	tcp = wire_outside(w, SOCK_STREAM | SOCK_NONBLOCK, WIRE_PORT);
	udp = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	ASSERT_EQ(0, listen(tcp, TAGS));

	pid = box_call(&w->box, "senders", "%s", "");
	while (!waitpid(pid, &status, WNOHANG)) {
		poll(&events, 1, 20);
		ASSERT_LE(0, pb_client_dispatch(w->listener, &w->box.err));
		while (take_tag(_metadata, &op, udp))
			datagrams++;
	}
	EXPECT_EQ(0, status);
	wire_kill_puppet(w, SIGKILL);
	ASSERT_EQ(0, pb_sandbox_del(w->box.client, w->box.name, &last, &w->box.err));

	while (take_tag(_metadata, &op, udp))
		datagrams++;
	while ((peer = accept(tcp, NULL, NULL)) >= 0) {
		while (take_tag(_metadata, &op, peer))
			streams++;
		close(peer);
	}
	EXPECT_LT(0, datagrams);
	EXPECT_LT(0, streams);
	EXPECT_EQ(0, op.repeats);
	counters = last.counters;
	EXPECT_EQ(0, counters[PBOX_COUNTER_HOLDS_WAITING]);
	EXPECT_EQ(0, counters[PBOX_COUNTER_BYTES_WAITING]);
	EXPECT_EQ(counters[PBOX_COUNTER_HOLDS],
		  counters[PBOX_COUNTER_APPROVED] + counters[PBOX_COUNTER_REJECTED] +
		  counters[PBOX_COUNTER_EXPIRED] + counters[PBOX_COUNTER_CANCELLED]);
}

TEST_HARNESS_MAIN
