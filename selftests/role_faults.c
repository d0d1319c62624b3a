// SPDX-License-Identifier: GPL-2.0
/* A role whose start meets a fault stays reserved, and can be started again. */
#include "harness.h"
#include "fault.h"

FIXTURE(role) {
	struct box sut, harness;
};

FIXTURE_SETUP(role)
{
	ASSERT_EQ(0, box_start(&self->sut));
	ASSERT_EQ(0, box_prepare_role(&self->harness, &self->sut));
}

FIXTURE_TEARDOWN(role)
{
	EXPECT_EQ(0, box_destroy(&self->harness));
	EXPECT_EQ(0, box_destroy(&self->sut));
}

TEST_F_TIMEOUT(role, is_started_wholly_or_not_at_all, FAULT_TIMEOUT)
{
	struct pb_role_config config = box_role_config(&self->harness);
	struct box *sut = &self->sut;
	struct walk walk = {};
	struct pb_client *client;
	struct pb_error err;
	int ret, again;

	while (walk_next(&walk, "ROLE_START")) {
		ASSERT_EQ(0, pb_role_reserve(sut->client, sut->name, config.id,
					     self->harness.config.cgroup_fd, &err));
		/* A fault can leave a client with half an answer. */
		ASSERT_EQ(0, pb_client_open(&client, &err));
		ret = FAULTY(&walk, pb_role_start(client, sut->name, &config, &err));
		pb_client_close(client);
		walk.failed = ret;

		/* After another error than ENOMEM, it may be just the answer that was lost. */
		again = pb_role_start(sut->client, sut->name, &config, &err);
		EXPECT_TRUE(again ? again == -EEXIST && ret != -ENOMEM : ret)
			TH_LOG("fault %u: %d, then %d", walk.nth, ret, again);
		ASSERT_EQ(0, pb_sandbox_del(sut->client, sut->name, NULL, &err));
		ASSERT_EQ(0, box_register(sut));
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
}

FAULT_HARNESS_MAIN
