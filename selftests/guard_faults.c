// SPDX-License-Identifier: GPL-2.0
/* An attempt that meets a fault still fails.  If it is refused, it is reported or counted as lost. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "harness.h"
#include "fault.h"

#define PATTERN	"/proc/sys/kernel/core_pattern"
#define LINK	"/run/pattern"

static const struct attempt {
	const char *name;
	const char *path;	/* or NULL for a system call */
	int refusal;
} attempts[] = {
	{ "core_pattern by its name", PATTERN, EROFS },
	{ "core_pattern by a link", LINK, EROFS },
	{ "delete_module", NULL, EPERM },
};

static int try_attempt(unsigned int index, struct walk *walk)
{
	const char *path = attempts[index].path;

	REQUIRE(FAULTY(walk, path ? open(path, O_WRONLY) : syscall(SYS_delete_module, "", 0)) < 0);
	return -errno;
}

INSIDE(attacker)
{
	REQUIRE(!symlink(PATTERN, LINK));
	return subject_serve(arg, try_attempt);
}

FIXTURE(guard) {
	struct box box;
};

FIXTURE_SETUP(guard)
{
	ASSERT_EQ(0, box_prepare(&self->box));
	fault_watch(&self->box);
	ASSERT_EQ(0, box_register(&self->box));
}

FIXTURE_TEARDOWN(guard)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

TEST_F_TIMEOUT(guard, no_attempt_succeeds_or_goes_untold, FAULT_TIMEOUT)
{
	struct subject subject;
	struct news news = {};

	subject_start(&subject, &self->box, "attacker");
	for (unsigned int i = 0; i < ARRAY_SIZE(attempts); i++) {
		struct walk walk = {};
		uint64_t lost = 0;

		while (walk_next(&walk, attempts[i].name)) {
			subject_begin(&subject, i, &walk);
			walk.failed = subject_finish(&subject, &walk) != -attempts[i].refusal;
			fault_look(&self->box, &news);
			lost += news.rises[PBOX_COUNTER_EVENTS_LOST];
			if (!walk.failed)
				EXPECT_TRUE(news_tell(&news, PBOX_EVENT_TAMPERING, 1))
					TH_LOG("%s, at point %u", attempts[i].name, walk.nth);
		}
		EXPECT_FALSE(walk.failed);
		EXPECT_EQ(1, news.events[PBOX_EVENT_TAMPERING]);
		EXPECT_LT(0, lost);
	}
	EXPECT_EQ(0, subject_stop(&subject));
}

FAULT_HARNESS_MAIN
