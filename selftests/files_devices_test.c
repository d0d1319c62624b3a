// SPDX-License-Identifier: GPL-2.0
/* Devices that a sandbox is handed.  There is no device cgroup here: the module alone decides. */
#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "harness.h"

#include "route.h"

#define GIVEN	"/dev/loop-control"

FIXTURE(devices) {
	struct box box;
	uint32_t numbers[2];
};

FIXTURE_SETUP(devices)
{
	struct stat given, disk;

	route_open_host();
	ASSERT_EQ(0, box_sh(NULL, "modprobe loop"));
	ASSERT_EQ(0, stat(GIVEN, &given));
	ASSERT_EQ(0, stat("/dev/vda", &disk));
	self->numbers[0] = disk.st_rdev;
	self->numbers[1] = given.st_rdev;
	ASSERT_EQ(0, box_prepare(&self->box));
	self->box.config.devices = self->numbers;
	self->box.config.nr_devices = ARRAY_SIZE(self->numbers);
	ASSERT_EQ(0, box_register(&self->box));
}

FIXTURE_TEARDOWN(devices)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

/* Exits with the errno of its attempt. */
INSIDE(open)
{
	return open(arg, O_RDONLY | O_NONBLOCK) < 0 ? errno : 0;
}

INSIDE(control)
{
	return ioctl(open(arg, O_RDWR), LOOP_CTL_GET_FREE) < 0 ? errno : 0;
}

TEST_F(devices, only_character_devices_of_the_list)
{
	/* The second is on the list, but is a disk. */
	static const char *const others[] = { HOST "/dev/kmsg", HOST "/dev/vda" };

	EXPECT_EQ(0, box_wait(box_call(&self->box, "control", HOST GIVEN)));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		EXPECT_EQ(0, box_wait(box_call(NULL, "open", "%s", others[i])));
		EXPECT_EQ(EROFS, box_wait(box_call(&self->box, "open", "%s", others[i])));
	}
}

TEST_HARNESS_MAIN
