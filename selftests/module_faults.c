// SPDX-License-Identifier: GPL-2.0
/*
 * A load that meets a fault leaves nothing attached, and the next one works.  A load
 * takes seconds and makes thousands of allocations, so this fails one in each stage,
 * which it finds by a slab cache that no earlier stage uses.
 */
#include "harness.h"
#include "fault.h"
#include "module.h"

static const struct {
	const char *stage, *cache;
} stages[] = {
	{ "learning the sockets' operations", "sock_inode_cache" },
	{ "making the workqueue", "pool_workqueue" },
};

FIXTURE(module) {
	struct box box;
};

FIXTURE_SETUP(module)
{
	ASSERT_TRUE(EVENTUALLY(!module_unload()));
}

FIXTURE_TEARDOWN(module)
{
	fault_widen();
	if (access("/sys/module/pbox", F_OK))
		EXPECT_EQ(0, module_load());
	EXPECT_EQ(0, box_destroy(&self->box));
}

TEST_F_TIMEOUT(module, a_failed_load_leaves_nothing, FAULT_TIMEOUT)
{
	unsigned int i;
	int err;

	for (i = 0; i < ARRAY_SIZE(stages); i++) {
		struct walk walk = {};

		fault_narrow(stages[i].cache);
		/* The first faults are in copying the call's arguments. */
		do {
			walk.nth++;
			err = FAULTY(&walk, module_load());
		} while (err == -EFAULT);
		ASSERT_GT(0, err)
			TH_LOG("no failure in %s", stages[i].stage);
		EXPECT_TRUE(walk.fired);
		EXPECT_NE(0, access("/sys/module/pbox", F_OK));
	}

	ASSERT_EQ(0, module_load());
	ASSERT_EQ(0, box_start(&self->box));
	EXPECT_EQ(0, box_sh(&self->box, ": >/made-inside"));
	EXPECT_NE(0, access("/made-inside", F_OK));
	EXPECT_EQ(1, box_counter(&self->box, PBOX_COUNTER_FILES_REDIRECTED));
}

FAULT_HARNESS_MAIN
