// SPDX-License-Identifier: GPL-2.0
/* Whose bytes a task gets: its key, by the manual, for each way of coming to be. */
#include <fcntl.h>
#include <libgen.h>
#include <sched.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "harness.h"
#include "knob.h"
#include "lineage.h"
#include "module.h"

#define DRAW_SIZE	16
#define LINE_SIZE	(2 * DRAW_SIZE + 1)
#define OUTPUT_MAX	(16 * LINE_SIZE + 1)

struct run {
	pid_t pid;
	int output;
};

static struct knob moving_addresses = { "/proc/sys/kernel/randomize_va_space", "2" };

FIXTURE(lineage) {
	struct box box, other;
};

FIXTURE_SETUP(lineage)
{
	ASSERT_EQ(0, start_seeded(&self->box, &test_seed));
}

FIXTURE_TEARDOWN(lineage)
{
	EXPECT_EQ(0, box_destroy(&self->box));
	EXPECT_EQ(0, box_destroy(&self->other));
}

/* Starts programs/draw.c, after @first unless that is NULL. */
static struct run begin(const struct box *box, const char *program, const char *steps,
			void (*first)(void))
{
	struct run run;
	int ends[2];

	REQUIRE(!pipe2(ends, O_CLOEXEC));
	run = (struct run){ fork(), ends[0] };
	if (!run.pid) {
		REQUIRE(dup2(ends[1], STDOUT_FILENO) >= 0 && (!box || !box_join(box)));
		if (first)
			first();
		REQUIRE(!execl(program, program, steps, NULL));
	}
	close(ends[1]);
	return run;
}

/* What it printed, in a buffer that the next call reuses. */
static const char *finish(struct run run)
{
	static char text[OUTPUT_MAX];
	ssize_t size;

	REQUIRE(!box_wait(run.pid));
	size = read(run.output, text, sizeof(text) - 1);
	REQUIRE(size >= 0 && !close(run.output));
	text[size] = 0;
	return text;
}

static const char *draw(const struct box *box, const char *steps)
{
	return finish(begin(box, "./draw", steps, NULL));
}

static void wait_stopped(struct run run)
{
	siginfo_t info;

	REQUIRE(!waitid(P_PID, run.pid, &info, WSTOPPED));
}

/*
 * The output that @draws stand for.  Each is a path from the seed, such as "arrival1/process2",
 * and then ":auxv", or ":N" for the bytes at that offset.
 */
static const char *recompute(const char *draws)
{
	static char text[OUTPUT_MAX];
	struct key key = test_seed;
	char label[16], *end = text;
	unsigned int number;
	int used;

	for (; *draws; draws += used) {
		__autofree uint8_t *stream = NULL;
		const uint8_t *bytes = key.bytes;

		if (sscanf(draws, "%*[ /]%15[a-z]%u%n", label, &number, &used) == 2 ||
		    sscanf(draws, "%15[a-z]%u%n", label, &number, &used) == 2) {
			key = derive(key, label, number);
			continue;
		}
		if (sscanf(draws, ":%u%n", &number, &used) == 1) {
			stream = stream_of(key, number + DRAW_SIZE);
			bytes = stream + number;
		} else {
			used = strlen(":auxv");
			REQUIRE(!strncmp(draws, ":auxv", used));
			key = derive(key, "auxv", 0);
		}
		for (int i = 0; i < DRAW_SIZE; i++)
			end += sprintf(end, "%02x", bytes[i]);
		end = stpcpy(end, "\n");
		key = test_seed;
	}
	return text;
}

TEST_F(lineage, each_task_has_the_key_of_its_descent)
{
	static const struct {
		const char *program, *steps, *draws;
	} cases[] = {
		{ "./draw", "abb", "arrival1:auxv arrival1:0 arrival1:16" },
		{ "./draw", "b(b)b(b(b))",
		  "arrival2:0 arrival2/process1:0 arrival2:16 arrival2/process2:0 "
		  "arrival2/process2/process1:0" },
		{ "./draw", "[b](b)[b(b)](b)",
		  "arrival3/thread1:0 arrival3/process1:0 arrival3/thread2:0 "
		  "arrival3/thread2/process1:0 arrival3/process2:0" },
		{ "./draw", "b()eab(b)ea",
		  "arrival4:0 arrival4/exec1:auxv arrival4/exec1:0 arrival4/exec1/process1:0 "
		  "arrival4/exec1/exec1:auxv" },
		{ "./draw", "bxb", "arrival5:0 arrival5:16" },
		{ "./draw", "[eab]", "arrival6/thread1/exec1:auxv arrival6/thread1/exec1:0" },
		{ "./draw-i386", "ab(b)ea",
		  "arrival7:auxv arrival7:0 arrival7/process1:0 arrival7/exec1:auxv" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_STREQ(recompute(cases[i].draws),
			     finish(begin(&self->box, cases[i].program, cases[i].steps, NULL)))
			TH_LOG("in %s", cases[i].steps);
	}
}

static bool share_a_line(const char *one, const char *other)
{
	for (; *one; one += LINE_SIZE)
		if (memmem(other, strlen(other), one, LINE_SIZE))
			return true;
	return false;
}

TEST_F(lineage, the_seed_alone_decides)
{
	static const char steps[] = "ab(b)[b]";
	__autofree char *first = strdup(draw(&self->box, steps));
	__autofree char *unseeded = NULL, *outside = strdup(draw(NULL, steps));
	struct key seed = test_seed;

	ASSERT_EQ(4 * LINE_SIZE, strlen(first));
	EXPECT_FALSE(share_a_line(first, outside));
	EXPECT_FALSE(share_a_line(outside, draw(NULL, steps)));

	ASSERT_EQ(0, start_seeded(&self->other, &seed));
	EXPECT_STREQ(first, draw(&self->other, steps));
	ASSERT_EQ(0, box_destroy(&self->other));

	seed.bytes[PBOX_SEED_SIZE - 1] ^= 1;
	ASSERT_EQ(0, start_seeded(&self->other, &seed));
	EXPECT_FALSE(share_a_line(first, draw(&self->other, steps)));
	ASSERT_EQ(0, box_destroy(&self->other));

	ASSERT_EQ(0, box_start(&self->other));
	unseeded = strdup(draw(&self->other, steps));
	ASSERT_EQ(0, box_destroy(&self->other));
	ASSERT_EQ(0, box_start(&self->other));
	EXPECT_FALSE(share_a_line(unseeded, draw(&self->other, steps)));
}

TEST_F(lineage, commands_do_not_disturb_each_other)
{
	struct run first = begin(&self->box, "./draw", "b()sb(b)", NULL);

	wait_stopped(first);
	EXPECT_STREQ(recompute("arrival2:0 arrival2/process1:0"), draw(&self->box, "b(b)"));
	kill(first.pid, SIGCONT);
	EXPECT_STREQ(recompute("arrival1:0 arrival1:16 arrival1/process2:0"), finish(first));
}

/* The rest happens in a child. */
static void hand_over(void)
{
	pid_t pid = fork();

	if (pid)
		_exit(box_wait(pid));
}

static void act_as_a_runtime(void)
{
	uint8_t bytes[DRAW_SIZE];

	REQUIRE(!getentropy(bytes, sizeof(bytes)));
	REQUIRE(execl("/absent", "absent", NULL) && errno == ENOENT);
	hand_over();
}

static void become_pid_1(void)
{
	REQUIRE(!unshare(CLONE_NEWPID));
	hand_over();
}

TEST_F(lineage, only_a_command_that_starts_is_counted)
{
	struct box *box = &self->box;

	EXPECT_EQ(127, box_wait(box_spawn(box, (const char *const []){ "/absent", NULL })));
	EXPECT_STREQ(recompute("arrival1:0 arrival1/process1:0"),
		     finish(begin(box, "./draw", "b(b)", act_as_a_runtime)));
	EXPECT_STREQ(recompute("init1:0"), finish(begin(box, "./draw", "b", become_pid_1)));
	EXPECT_STREQ(recompute("arrival2:0"), draw(box, "b"));
}

static int set_number(const struct box *box, const char *text)
{
	return setxattr(box->cgroup, PBOX_COMMAND_XATTR, text, strlen(text), 0);
}

TEST_F(lineage, a_number_keys_the_next_command_alone)
{
	static const char *const bad[] = { "", "seven", "-1", "18446744073709551616",
					   "000000000000000000001" };
	struct box *box = &self->box;
	struct run earlier = begin(box, "./draw", "s(eb)", NULL);

	wait_stopped(earlier);
	ASSERT_EQ(0, set_number(box, "70"));
	kill(earlier.pid, SIGCONT);
	EXPECT_STREQ(recompute("arrival1/process1/exec1:0"), finish(earlier));
	EXPECT_STREQ(recompute("command70:0"), finish(begin(box, "./draw", "b", act_as_a_runtime)));
	EXPECT_STREQ(recompute("arrival2:0"), draw(box, "b"));

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		ASSERT_EQ(0, set_number(box, bad[i]));
		EXPECT_EQ(128 + SIGKILL, box_sh(box, ":"));
	}
}

static void map_upwards(void)
{
	personality(ADDR_COMPAT_LAYOUT);
}

static void keep_addresses_fixed(void)
{
	personality(ADDR_NO_RANDOMIZE);
}

static char *layout_in(const struct box *box, const char *number, const char *program,
		       void (*first)(void))
{
	REQUIRE(!box || !set_number(box, number));
	return strdup(finish(begin(box, program, "l", first)));
}

TEST_F(lineage, addresses_move_with_the_key)
{
	static const struct {
		const char *program;
		void (*first)(void);
	} cases[] = {
		{ "./draw" }, { "./draw", map_upwards }, { "./draw-i386" },
		{ "./draw-i386", map_upwards },
	};
	__autofree char *fixed = layout_in(NULL, NULL, "./draw", keep_addresses_fixed);
	__autofree char *unmoved = NULL, *host = NULL, *host_again = NULL;

	ASSERT_EQ(0, knobs_set(&moving_addresses, 1));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *one = layout_in(&self->box, "1", cases[i].program, cases[i].first);
		__autofree char *same = layout_in(&self->box, "1", cases[i].program, cases[i].first);
		__autofree char *two = layout_in(&self->box, "2", cases[i].program, cases[i].first);

		EXPECT_EQ(4 * LINE_SIZE, strlen(one));
		EXPECT_STREQ(one, same);
		EXPECT_FALSE(share_a_line(one, two))
			TH_LOG("case %zu:\n%s%s", i, one, two);
	}
	unmoved = layout_in(&self->box, "1", "./draw", keep_addresses_fixed);
	host = layout_in(NULL, NULL, "./draw", NULL);
	host_again = layout_in(NULL, NULL, "./draw", NULL);
	knobs_restore(&moving_addresses, 1);

	/* The library lies below the vDSO, whose size is the sandbox's own. */
	EXPECT_EQ(0, memcmp(fixed, unmoved, 3 * LINE_SIZE));
	EXPECT_STRNE(host, host_again);
}

TEST_F(lineage, a_refused_fork_is_not_counted)
{
	struct run run;

	ASSERT_EQ(0, knob_write("/sys/fs/cgroup/cgroup.subtree_control", "+pids"));
	ASSERT_EQ(0, box_write_cgroup(&self->box, "pids.max", "1"));
	run = begin(&self->box, "./draw", "ffs(b)", NULL);
	wait_stopped(run);
	ASSERT_EQ(0, box_write_cgroup(&self->box, "pids.max", "max"));
	kill(run.pid, SIGCONT);
	EXPECT_STREQ(recompute("arrival1/process1:0"), finish(run));
}

TEST_F(lineage, a_task_that_is_moved_brings_no_key_along)
{
	struct run run = begin(&self->box, "./draw", "seb", NULL);
	char pid[16];

	wait_stopped(run);
	ASSERT_EQ(0, start_seeded(&self->other, &test_seed));
	snprintf(pid, sizeof(pid), "%d", run.pid);
	ASSERT_EQ(0, box_write_cgroup(&self->other, "cgroup.procs", pid));
	kill(run.pid, SIGCONT);
	EXPECT_STREQ(recompute("arrival1:0"), finish(run));
}

static int sandbox_clock;

/* As nsenter does it.  The task then counts as having made its first exec. */
static void join_the_clock(void)
{
	uint8_t bytes[DRAW_SIZE];

	REQUIRE(!setns(sandbox_clock, CLONE_NEWTIME));
	hand_over();
	REQUIRE(getentropy(bytes, sizeof(bytes)) && errno == EIO);
	REQUIRE(knob_read("/proc/sys/kernel/random/uuid", (char *)bytes, sizeof(bytes)) == -EIO);
}

TEST_F(lineage, a_task_with_no_stream_gets_no_bytes)
{
	struct run inside = begin(&self->box, "./draw", "s", NULL);
	char path[64];

	wait_stopped(inside);
	snprintf(path, sizeof(path), "/proc/%d/ns/time", inside.pid);
	sandbox_clock = open(path, O_RDONLY | O_CLOEXEC);
	EXPECT_STREQ(recompute("arrival2:0"), finish(begin(&self->box, "./draw", "b", join_the_clock)));
}

/* The debug kernel sees a stream that is leaked, or used after the module has gone. */
TEST_F(lineage, a_zombie_may_outlast_the_module)
{
	struct run run = begin(&self->box, "./draw", "b", NULL);
	siginfo_t info;

	ASSERT_EQ(0, waitid(P_PID, run.pid, &info, WEXITED | WNOWAIT));
	ASSERT_EQ(0, box_destroy(&self->box));
	ASSERT_TRUE(EVENTUALLY(!module_unload()));
	EXPECT_STREQ(recompute("arrival1:0"), finish(run));
	EXPECT_EQ(0, module_load());
}

/* The programs are beside this one. */
static void __attribute__((__constructor__)) go_home(void)
{
	__autofree char *self = realpath("/proc/self/exe", NULL);

	REQUIRE(self && !chdir(dirname(self)));
}

TEST_HARNESS_MAIN
