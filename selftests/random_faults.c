// SPDX-License-Identifier: GPL-2.0
/* Whatever meets a fault either fails, or gives the very bytes that were due.  See exec_faults too. */
#include <sys/mman.h>
#include <sys/random.h>

#include "harness.h"
#include "fault.h"
#include "lineage.h"

/* So many fit in the result of a try. */
#define SAMPLE_SIZE	3
#define SAMPLES_MAX	16

enum { TRY_FORK, TRY_READ };

static int *sample;

static int take_sample(void)
{
	*sample = 0;
	return getrandom(sample, SAMPLE_SIZE, 0) == SAMPLE_SIZE ? 0 : -errno;
}

static pid_t fork_sampler(void)
{
	pid_t pid = fork();

	if (!pid)
		_exit(!!take_sample());
	return pid;
}

static int try(unsigned int action, struct walk *walk)
{
	pid_t pid;

	if (action == TRY_READ)
		return FAULTY(walk, take_sample()) ?: *sample;

	pid = FAULTY(walk, fork_sampler());
	if (pid < 0)
		return -errno;
	REQUIRE(!box_wait(pid));
	return *sample;
}

INSIDE(subject)
{
	char *copy = strdup(arg);
	pid_t pid = fork();

	/* The first malloc() has drawn bytes, but not the child's. */
	if (pid)
		_exit(box_wait(pid));
	sample = mmap(NULL, sizeof(*sample), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return subject_serve(copy, try);
}

FIXTURE(random) {
	struct box box;
};

FIXTURE_SETUP(random)
{
	ASSERT_EQ(0, box_prepare(&self->box));
	self->box.config.seed = test_seed.bytes;
	fault_narrow("kmalloc-*");
}

FIXTURE_TEARDOWN(random)
{
	fault_widen();
	EXPECT_EQ(0, box_destroy(&self->box));
}

static struct key subject_key(void)
{
	return derive(derive(test_seed, "arrival", 1), "process", 1);
}

static int make_try(struct subject *subject, unsigned int action, struct walk *walk)
{
	int result;

	subject_begin(subject, action, walk);
	result = subject_finish(subject, walk);
	walk->failed = result < 0;
	return result;
}

TEST_F_TIMEOUT(random, a_child_that_runs_has_the_next_key, FAULT_TIMEOUT)
{
	struct subject subject;
	struct walk walk = {};
	unsigned int children = 0;
	int got;

	ASSERT_EQ(0, box_register(&self->box));
	subject_start(&subject, &self->box, "subject");
	while (walk_next(&walk, "fork")) {
		got = make_try(&subject, TRY_FORK, &walk);
		if (walk.failed) {
			EXPECT_EQ(-ENOMEM, got);
			continue;
		}
		children++;
		EXPECT_TRUE(begins_stream(derive(subject_key(), "process", children), &got,
					  SAMPLE_SIZE));
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LE(2, walk.failures);
	EXPECT_EQ(0, subject_stop(&subject));
}

TEST_F_TIMEOUT(random, a_read_that_fails_skips_nothing, FAULT_TIMEOUT)
{
	__autofree uint8_t *stream = stream_of(subject_key(), SAMPLES_MAX * SAMPLE_SIZE);
	struct subject subject;
	struct walk walk = {};
	unsigned int samples = 0;
	int got;

	ASSERT_EQ(0, box_register(&self->box));
	subject_start(&subject, &self->box, "subject");
	while (walk_next(&walk, "getrandom") && samples < SAMPLES_MAX) {
		got = make_try(&subject, TRY_READ, &walk);
		if (walk.failed) {
			EXPECT_EQ(-EFAULT, got);
			continue;
		}
		EXPECT_EQ(0, memcmp(stream + samples++ * SAMPLE_SIZE, &got, SAMPLE_SIZE));
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
	EXPECT_EQ(0, subject_stop(&subject));
}

FAULT_HARNESS_MAIN
