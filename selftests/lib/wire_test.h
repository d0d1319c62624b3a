/* SPDX-License-Identifier: GPL-2.0 */
/* Tests over a prepared wire, which their bodies have as @w, and start. */
#ifndef SELFTESTS_WIRE_TEST_H
#define SELFTESTS_WIRE_TEST_H

#include "harness.h"
#include "wire.h"

#define WIRE_TIMEOUT	300

FIXTURE(wire) {
	struct wire wire;
};

FIXTURE_SETUP(wire)
{
	ASSERT_EQ(0, wire_prepare(&self->wire));
}

FIXTURE_TEARDOWN(wire)
{
	EXPECT_EQ(0, wire_destroy(&self->wire));
}

#define WIRE_TEST(name)								\
	static void name(struct __test_metadata *_metadata, struct wire *w);	\
	TEST_F_TIMEOUT(wire, name, WIRE_TIMEOUT)				\
	{									\
		name(_metadata, &self->wire);					\
	}									\
	static void name(struct __test_metadata *_metadata, struct wire *w)

#endif /* SELFTESTS_WIRE_TEST_H */
