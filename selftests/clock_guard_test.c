// SPDX-License-Identifier: GPL-2.0
/* The time-stamp counter, and what a sandbox cannot do to its clock. */
#include <asm/prctl.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/timex.h>
#include <x86intrin.h>

#include "harness.h"
#include "clock_box.h"

#define PAGE		4096
#define TSC_STEP_MAX	64

FIXTURE(clock) {
	struct box box;
};

FIXTURE_SETUP(clock)
{
}

FIXTURE_TEARDOWN(clock)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

/* The health tests of CPU-jitter entropy sources: no flat, stuck, round or repeated deltas. */
INSIDE(jitter_is_healthy)
{
	enum { SAMPLES = 1024 };
	int64_t last_delta = 0, last_second = 0;
	int stuck = 0, round = 0;

	for (int i = 0; i < SAMPLES; i++) {
		uint64_t start = __rdtsc();
		int64_t delta = __rdtsc() - start, second = delta - last_delta;

		REQUIRE(start && delta > 0);
		stuck += !second || second == last_second;
		round += delta % 100 == 0;
		last_delta = delta;
		last_second = second;
	}
	REQUIRE(stuck < SAMPLES / 10 && round < SAMPLES / 10);
	return 0;
}

TEST_F(clock, the_counter_passes_for_cpu_jitter)
{
	ASSERT_EQ(0, clock_box_start(&self->box, SECOND, HOST_TIME));
	EXPECT_EQ(0, clock_box_call(&self->box, "jitter_is_healthy"));
}

static void *times_a_system_call(void *result)
{
	bool *fine = result;

	*fine = true;
	for (int i = 0; i < 20; i++) {
		uint64_t start = __rdtsc();

		syscall(SYS_getppid);
		*fine &= __rdtsc() - start > TSC_STEP_MAX;
	}
	return NULL;
}

/* Exits with the number of threads that have a fine counter. */
INSIDE(enable_tsc)
{
	bool mine, theirs;
	pthread_t thread;
	int mode;

	REQUIRE(!prctl(PR_GET_TSC, &mode) && mode == PR_TSC_ENABLE);
	REQUIRE(prctl(PR_SET_TSC, 99) && errno == EINVAL);
	REQUIRE(!prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
	REQUIRE(!prctl(PR_GET_TSC, &mode) && mode == PR_TSC_SIGSEGV);
	REQUIRE(!prctl(PR_SET_TSC, PR_TSC_ENABLE));
	times_a_system_call(&mine);
	REQUIRE(!pthread_create(&thread, NULL, times_a_system_call, &theirs));
	REQUIRE(!pthread_join(thread, NULL));
	return 10 + mine + theirs;
}

TEST_F(clock, pr_set_tsc_does_not_end_the_trap)
{
	ASSERT_EQ(0, clock_box_start(&self->box, SECOND, HOST_TIME));
	EXPECT_EQ(12, clock_box_call(NULL, "enable_tsc"));
	EXPECT_EQ(10, clock_box_call(&self->box, "enable_tsc"));
}

static void exit_with_signal(int signal)
{
	_exit(signal);
}

INSIDE(fault)
{
	REQUIRE(signal(SIGSEGV, exit_with_signal) != SIG_ERR);
	if (!strcmp(arg, "hlt"))
		asm volatile("hlt");
	if (!strcmp(arg, "rdtsc") && !prctl(PR_SET_TSC, PR_TSC_SIGSEGV))
		asm volatile("rdtsc" : : : "eax", "edx");
	if (!strcmp(arg, "address"))
		asm volatile("movb $0, 8");
	return 0;
}

TEST_F(clock, other_faults_still_signal)
{
	static const char *const faults[] = { "hlt", "rdtsc", "address" };

	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		EXPECT_EQ(SIGSEGV, box_wait(box_call(&self->box, "fault", "%s", faults[i])));
}

INSIDE(knows_its_cpu)
{
	for (unsigned int cpu = 0; cpu < (unsigned int)get_nprocs(); cpu++) {
		unsigned int by_rdtscp, by_vdso, node;
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(cpu, &set);
		REQUIRE(!sched_setaffinity(0, sizeof(set), &set));
		__rdtscp(&by_rdtscp);
		REQUIRE(!getcpu(&by_vdso, &node) && by_vdso == cpu);
		REQUIRE(by_rdtscp == (node << 12 | cpu));
	}
	return 0;
}

TEST_F(clock, rdtscp_and_getcpu_name_the_cpu)
{
	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	EXPECT_EQ(0, clock_box_call(&self->box, "knows_its_cpu"));
}

/* Exits with 10 plus the number of ways that write the page at this offset from the vDSO. */
INSIDE(write_page)
{
	char *page = (char *)getauxval(AT_SYSINFO_EHDR) + strtol(arg, NULL, 10), path[32];
	pid_t child = fork();
	int all = PROT_READ | PROT_WRITE | PROT_EXEC, ways = 0, mem;

	if (!child) {
		REQUIRE(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		raise(SIGSTOP);
		_exit(0);
	}
	REQUIRE(waitpid(child, NULL, 0) == child);
	/* A kernel may let only a tracer force its way through this file. */
	snprintf(path, sizeof(path), "/proc/%d/mem", child);
	mem = open(path, O_RDWR);
	REQUIRE(mem >= 0);

	ways += pwrite(mem, page, 1, (off_t)page) == 1;
	ways += !ptrace(PTRACE_POKEDATA, child, page, *(long *)page);
	/* The kernel's vDSO has two pages, and cannot be split. */
	ways += !mprotect(page, PAGE, all) || !mprotect(page, 2 * PAGE, all);
	REQUIRE(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	return 10 + ways;
}

TEST_F(clock, the_pages_cannot_be_written)
{
	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	EXPECT_EQ(13, box_wait(box_call(NULL, "write_page", "0")));
	EXPECT_EQ(10, box_wait(box_call(&self->box, "write_page", "0")));
	EXPECT_EQ(10, box_wait(box_call(&self->box, "write_page", "%d", -PAGE)));
}

INSIDE(spoil_last_reading)
{
	static const long values[] = { LONG_MAX, LONG_MIN, -1 };
	long *word = (long *)(getauxval(AT_SYSINFO_EHDR) - 2 * PAGE);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(values); i++) {
		int64_t before = now(CLOCK_MONOTONIC_COARSE), time;

		*word = values[i / 2];
		time = i % 2 ? now(CLOCK_MONOTONIC) : now_by_syscall(CLOCK_MONOTONIC);
		REQUIRE(time >= before && time < now(CLOCK_MONOTONIC_COARSE) + MSEC);
	}
	REQUIRE(!mprotect(word, PAGE, PROT_READ));
	REQUIRE(now_by_syscall(CLOCK_MONOTONIC) != now_by_syscall(CLOCK_MONOTONIC));
	return 0;
}

TEST_F(clock, a_process_cannot_move_its_readings_out_of_the_tick)
{
	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	EXPECT_EQ(0, clock_box_call(&self->box, "spoil_last_reading"));
}

static void unmap_vdso(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[PATH_MAX];
	int found = 0;

	REQUIRE(maps);
	while (fgets(line, sizeof(line), maps)) {
		char *dash;
		unsigned long start = strtoul(line, &dash, 16), end = strtoul(dash + 1, NULL, 16);

		if (strstr(line, "[vdso]") || strstr(line, "[vvar]"))
			found += !munmap((void *)start, end - start);
	}
	REQUIRE(found == 2);
	fclose(maps);
}

INSIDE(map_stock_vdso)
{
	unmap_vdso();
	REQUIRE(now_by_syscall(CLOCK_MONOTONIC) != now_by_syscall(CLOCK_MONOTONIC));
	_exit(syscall(SYS_arch_prctl, strtol(arg, NULL, 10), 0) < 0 ? errno : 0);
}

TEST_F(clock, the_stock_vdso_cannot_be_had)
{
	static const int requests[] = { ARCH_MAP_VDSO_64, ARCH_MAP_VDSO_32 };

	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		EXPECT_EQ(0, box_wait(box_call(NULL, "map_stock_vdso", "%d", requests[i])));
		EXPECT_EQ(EEXIST,
			  box_wait(box_call(&self->box, "map_stock_vdso", "%d", requests[i])));
	}
}

/* Each of these exits with its errno. */
INSIDE(make_namespace)
{
	return unshare(CLONE_NEWTIME) ? errno : 0;
}

INSIDE(join_namespace)
{
	return setns(strtol(arg, NULL, 10), CLONE_NEWTIME) ? errno : 0;
}

INSIDE(set_offsets)
{
	__autoclose int fd = open("/proc/self/timens_offsets", O_WRONLY);

	return fd < 0 || dprintf(fd, "monotonic 1 0\n") < 0 ? errno : 0;
}

TEST_F(clock, the_time_namespace_is_fixed)
{
	__autoclose int host = open("/proc/self/ns/time", O_RDONLY);

	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	EXPECT_EQ(0, clock_box_call(NULL, "make_namespace"));
	EXPECT_EQ(EPERM, clock_box_call(&self->box, "make_namespace"));
	EXPECT_EQ(0, box_wait(box_call(NULL, "join_namespace", "%d", host)));
	EXPECT_EQ(EPERM, box_wait(box_call(&self->box, "join_namespace", "%d", host)));
	EXPECT_EQ(EACCES, clock_box_call(&self->box, "set_offsets"));
}

/* Neither call would move a clock by much, if it were let through. */
INSIDE(set_clock)
{
	struct timex step = { .modes = ADJ_SETOFFSET };
	struct timespec time = to_timespec(now(CLOCK_REALTIME) + MSEC);

	if (!strcmp(arg, "adjtimex"))
		return adjtimex(&step) < 0 ? errno : 0;
	return clock_settime(CLOCK_REALTIME, &time) ? errno : 0;
}

TEST_F(clock, the_clock_cannot_be_set)
{
	static const char *const ways[] = { "adjtimex", "clock_settime" };

	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		EXPECT_EQ(0, box_wait(box_call(NULL, "set_clock", "%s", ways[i])));
		EXPECT_EQ(EPERM, box_wait(box_call(&self->box, "set_clock", "%s", ways[i])));
	}
}

TEST_HARNESS_MAIN
