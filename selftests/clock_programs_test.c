// SPDX-License-Identifier: GPL-2.0
/* Programs of every kind read a coarse clock, at the sandbox's date, and wait by it. */
#include "harness.h"
#include "clock_box.h"

/* Coarser than a jiffy, so that no source passes by its nature. */
#define COARSE	(20 * MSEC)

FIXTURE(abi) {
	struct box box;
};

FIXTURE_VARIANT(abi) {
	const char *abi;
	int64_t start;
};

FIXTURE_VARIANT_ADD(abi, glibc) { "glibc", YEAR_2035 };
FIXTURE_VARIANT_ADD(abi, glibc_set_back) { "glibc", YEAR_2001 };
FIXTURE_VARIANT_ADD(abi, static_glibc) { "static", YEAR_2001 };
FIXTURE_VARIANT_ADD(abi, musl) { "musl", YEAR_2035 };
FIXTURE_VARIANT_ADD(abi, i386_glibc) { "i386", YEAR_2001 };

FIXTURE_SETUP(abi)
{
}

FIXTURE_TEARDOWN(abi)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

TEST_F_TIMEOUT(abi, reads, CLOCK_PATIENCE)
{
	const char *abi = variant->abi;

	ASSERT_EQ(0, clock_box_start(&self->box, COARSE, variant->start));
	EXPECT_EQ(0, clock_box_run(NULL, "clock_read", abi, "fine %lld", COARSE));
	EXPECT_EQ(0, clock_box_run(&self->box, "clock_read", abi, "coarse %lld", COARSE));
	EXPECT_EQ(0, clock_box_run(&self->box, "clock_read", abi, "wall %ld", variant->start));
	EXPECT_EQ(0, clock_box_run(&self->box, "clock_read", abi, "stat /run/file"));
}

TEST_F_TIMEOUT(abi, waits, CLOCK_PATIENCE)
{
	ASSERT_EQ(0, clock_box_start(&self->box, 4 * MSEC, variant->start));
	EXPECT_EQ(0, clock_box_run(&self->box, "clock_wait", variant->abi, "%lld 2", 4 * MSEC));
}

FIXTURE(setting) {
	struct box box;
};

FIXTURE_VARIANT(setting) {
	int64_t resolution;
	int64_t start;
};

FIXTURE_VARIANT_ADD(setting, usual) { MSEC, HOST_TIME };
FIXTURE_VARIANT_ADD(setting, finest_and_first) { PBOX_RESOLUTION_MIN_NS, 0 };
FIXTURE_VARIANT_ADD(setting, odd_and_last) { 3333337, YEAR_2200 };

FIXTURE_SETUP(setting)
{
	ASSERT_EQ(0, clock_box_start(&self->box, variant->resolution, variant->start));
}

FIXTURE_TEARDOWN(setting)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

static int64_t first_second(int64_t start)
{
	return start == HOST_TIME ? (time(NULL) - 1) * SECOND : start;
}

TEST_F_TIMEOUT(setting, glibc, CLOCK_PATIENCE)
{
	EXPECT_EQ(0, clock_box_run(&self->box, "clock_read", "glibc", "wall %ld",
				   first_second(variant->start)));
	EXPECT_EQ(0, clock_box_run(&self->box, "clock_read", "glibc", "stat /run/file"));
	EXPECT_EQ(0, clock_box_run(&self->box, "clock_wait", "glibc", "%lld 2", 3 * MSEC));
}

TEST_F_TIMEOUT(setting, go, CLOCK_PATIENCE)
{
	struct box *box = &self->box;

	EXPECT_EQ(0, clock_box_run(NULL, "clock_go", NULL, "fine %ld", variant->resolution));
	EXPECT_EQ(0, clock_box_run(box, "clock_go", NULL, "coarse %ld", variant->resolution));
	EXPECT_EQ(0, clock_box_run(box, "clock_go", NULL, "wall %ld",
				   first_second(variant->start)));
	EXPECT_EQ(0, clock_box_run(box, "clock_go", NULL, "wait %lld", 3 * MSEC));
}

TEST_HARNESS_MAIN
