// SPDX-License-Identifier: GPL-2.0
/* What /proc shows of a task that waits. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "harness.h"

#include "box.h"

FIXTURE(appearance) {
	struct box box;
};

FIXTURE_SETUP(appearance)
{
	ASSERT_EQ(0, box_start(&self->box));
}

FIXTURE_TEARDOWN(appearance)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

INSIDE(wait_long)
{
	return poll(NULL, 0, INT_MAX);
}

INSIDE(read_wait)
{
	char path[64], byte;

	REQUIRE(!strcmp(text_of("/proc/%s/wchan", arg), "0"));
	snprintf(path, sizeof(path), "/proc/%s/stack", arg);
	return read(open(path, O_RDONLY), &byte, 1) < 0 ? errno : 0;
}

TEST_F(appearance, a_wait_in_the_module_is_named_to_the_host_alone)
{
	pid_t pid = box_call(&self->box, "wait_long", "%s", "");

	ASSERT_TRUE(EVENTUALLY(strstr(text_of("/proc/%d/wchan", pid), "pbox")));
	EXPECT_NE(NULL, strstr(text_of("/proc/%d/stack", pid), "pbox"));
	EXPECT_EQ(EACCES, box_wait(box_call(&self->box, "read_wait", "%d", pid)));
	kill(pid, SIGKILL);
	box_wait(pid);
}

TEST_HARNESS_MAIN
