// SPDX-License-Identifier: GPL-2.0
/* What /proc shows of a task that waits, and of mounts that a sandbox makes. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>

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

static bool is_listed(const char *text)
{
	return strstr(text_of("/proc/self/mountinfo"), text);
}

static void bind_at(const char *from, const char *to)
{
	REQUIRE(!mount(from, to, NULL, MS_BIND, NULL));
}

/* As bubblewrap does: it finds each mount in the table, and adds to the flags that are there. */
INSIDE(bind_and_find)
{
	REQUIRE(!unshare(CLONE_NEWNS));
	bind_at("/dev/null", "/share/device");
	bind_at("/proc/sys", "/share/folder");
	bind_at("/share/file", "/etc/passwd");
	REQUIRE(is_listed(" /share/device ") && is_listed(" /share/folder "));
	REQUIRE(is_listed(" /etc/passwd rw,noatime "));
	REQUIRE(!mount(NULL, "/etc/passwd", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOATIME, NULL));
	REQUIRE(is_listed(" /etc/passwd ro,noatime "));
	REQUIRE(!is_listed("box") && !is_listed(" /etc/group "));
	REQUIRE(!strstr(text_of("/proc/%s/mountinfo", arg), " /etc/group "));
	return 0;
}

TEST_F(appearance, a_mount_that_the_sandbox_makes_is_listed_with_its_flags)
{
	struct box *box = &self->box;

	ASSERT_EQ(0, box_sh(NULL, "nsenter -m -t %d sh -ec '%s; %s; %s'", box->keeper,
			    "cd /share; mkdir folder; : >device; : >file",
			    "mount -n --bind file /etc/group", "mount -n -o remount,bind,noatime /share"));
	EXPECT_EQ(0, box_wait(box_call(box, "bind_and_find", "%d", box->keeper)));
}

TEST_HARNESS_MAIN
