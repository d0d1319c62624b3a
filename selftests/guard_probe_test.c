// SPDX-License-Identifier: GPL-2.0
/* Probing is allowed, and is reported from its threshold on. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "harness.h"

#include "findings.h"

#define THRESHOLD	10

FIXTURE(probe) {
	struct findings found;
	int sys;	/* the host's /sys, as the sandbox has none */
};

FIXTURE_SETUP(probe)
{
	self->sys = open("/sys", O_PATH);
	ASSERT_EQ(0, findings_start(&self->found));
}

FIXTURE_TEARDOWN(probe)
{
	EXPECT_EQ(0, box_destroy(&self->found.box));
}

#define RUN(...)	box_wait(box_call(&self->found.box, __VA_ARGS__))

INSIDE(read)
{
	int times, dir, used, fd;
	char text[64];

	REQUIRE(sscanf(arg, "%d %d %n", &times, &dir, &used) == 2);
	while (times--) {
		fd = openat(dir, arg + used, O_RDONLY);
		REQUIRE(read(fd, text, sizeof(text)) > 0 && !close(fd));
	}
	return 0;
}

INSIDE(rewind_cpuinfo)
{
	int fd = open("/proc/cpuinfo", O_RDONLY);
	char text[64];

	for (int i = 0; i < THRESHOLD; i++)
		REQUIRE(pread(fd, text, sizeof(text), 0) > 0);
	return 0;
}

TEST_F(probe, repeated_reads_of_cpuinfo)
{
	EXPECT_EQ(0, RUN("read", "%d 0 /proc/cpuinfo", THRESHOLD - 1));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
	EXPECT_EQ(0, RUN("read", "1 0 /proc/cpuinfo"));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_CPUINFO, 1));
	EXPECT_EQ(0, RUN("rewind_cpuinfo", "-"));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_CPUINFO, 1));
}

TEST_F(probe, hardware_enumeration)
{
	const char *vendor = "bus/pci/devices/0000:00:00.0/vendor";

	EXPECT_EQ(0, RUN("read", "%d %d devices/system/cpu/online", THRESHOLD, self->sys));
	EXPECT_EQ(0, RUN("read", "%d %d class/net/lo/mtu", THRESHOLD, self->sys));
	EXPECT_EQ(0, RUN("read", "%d %d %s", THRESHOLD - 1, self->sys, vendor));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
	EXPECT_EQ(0, RUN("read", "1 %d %s", self->sys, vendor));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_HARDWARE, 1));
	EXPECT_NE(NULL, strstr(self->found.path, "0000:00:00.0/vendor"));
}

INSIDE(list)
{
	char *paths = strdup(arg), *path;
	DIR *folder;

	while ((path = strsep(&paths, " "))) {
		folder = opendir(path);
		REQUIRE(folder && readdir(folder) && !closedir(folder));
	}
	return 0;
}

TEST_F(probe, a_walk_of_the_root)
{
	EXPECT_EQ(0, RUN("list", "/ /usr /var /run /share /usr /var /usr/share /var/lib /dev/pts"));
	EXPECT_EQ(0, RUN("list", "/usr /var /run /share /dev /proc"));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
	EXPECT_EQ(0, RUN("list", "/ /usr /var /run /share /dev"));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_WALK, 1));
}

INSIDE(stat)
{
	struct stat st;
	char *path;
	int dir = strtol(arg, &path, 10);

	return fstatat(dir, path + 1, &st, 0) ? errno : 0;
}

TEST_F(probe, looking_for_pbox)
{
	EXPECT_EQ(0, RUN("read", "1 0 /proc/modules"));
	EXPECT_EQ(0, RUN("read", "1 0 /proc/kallsyms"));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_PBOX, 2));

	/* The host has the name cached. */
	ASSERT_EQ(0, access("/sys/module/pbox", F_OK));
	EXPECT_EQ(ENOENT, RUN("stat", "%d module/pbox", self->sys));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_PBOX, 1));
	EXPECT_STREQ("module/pbox", self->found.path);

	ASSERT_EQ(0, box_sh(NULL, "mkdir /proc/%d/root/run/bin", self->found.box.keeper));
	EXPECT_EQ(ENOENT, RUN("stat", "0 /run/bin/pbctl"));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_PBOX, 1));

	EXPECT_EQ(ENOENT, RUN("stat", "0 /run/pbox"));
	EXPECT_EQ(ENOENT, RUN("stat", "0 /run/bin/pboxes"));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
}

TEST_HARNESS_MAIN
