/* SPDX-License-Identifier: GPL-2.0 */
/* The fixture of the tests of pauses: a pausable box, and a socket to talk to it over. */
#ifndef SELFTESTS_PAUSE_TEST_H
#define SELFTESTS_PAUSE_TEST_H

#include <fcntl.h>
#include <sys/socket.h>

#include "harness.h"
#include "clock_box.h"

FIXTURE(pause) {
	struct box box, other;
	int link[2];
};

FIXTURE_SETUP(pause)
{
	ASSERT_EQ(0, clock_box_start_pausable(&self->box, MSEC, HOST_TIME));
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, self->link));
	ASSERT_EQ(0, fcntl(self->link[0], F_SETFD, FD_CLOEXEC));
}

FIXTURE_TEARDOWN(pause)
{
	EXPECT_EQ(0, box_destroy(&self->other));
	EXPECT_EQ(0, box_destroy(&self->box));
}

static void set_paused(struct box *box, bool paused)
{
	struct pb_status status;

	REQUIRE(!pb_sandbox_pause(box->client, box->name, paused, &status, &box->err));
	REQUIRE(status.pausable && status.paused == paused);
}

static void tell(int link, int64_t value)
{
	REQUIRE(write(link, &value, sizeof(value)) == sizeof(value));
}

static int64_t hear(int link)
{
	int64_t value;

	REQUIRE(read(link, &value, sizeof(value)) == sizeof(value));
	return value;
}

/* Starts INSIDE(@name) with the far end of @link, and waits for its first word. */
static pid_t call_linked(const struct box *box, const char *name, const int link[2])
{
	pid_t pid = box_call(box, name, "%d", link[1]);

	close(link[1]);
	hear(link[0]);
	return pid;
}

#endif /* SELFTESTS_PAUSE_TEST_H */
