// SPDX-License-Identifier: GPL-2.0
/* The ticks, the vDSO and the time-stamp counter. */
#include <asm/prctl.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <x86intrin.h>

#include "kselftest_harness.h"
#include "clock_box.h"

#define PAGE		4096
#define TSC_STEP_MAX	64

FIXTURE(clock) {
	struct box box, other;
};

FIXTURE_SETUP(clock)
{
}

FIXTURE_TEARDOWN(clock)
{
	EXPECT_EQ(0, box_destroy(&self->box));
	EXPECT_EQ(0, box_destroy(&self->other));
}

static int call(const struct box *box, const char *name)
{
	return box_wait(box_call(box, name, "%s", ""));
}

static int64_t by_syscall(clockid_t id)
{
	struct timespec ts;

	REQUIRE(!syscall(SYS_clock_gettime, id, &ts));
	return to_ns(ts);
}

/* Arms the timer for a deadline, by the sandbox's wall clock. */
INSIDE(arm)
{
	char *rest;
	int fd = strtol(arg, &rest, 10);
	int64_t deadline = strtoll(rest, &rest, 10);

	for (long count = strtol(rest, NULL, 10); count > 0; count--, fd++, deadline += SECOND) {
		struct itimerspec setting = { .it_value = to_timespec(deadline) };

		REQUIRE(!timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL));
	}
	return 0;
}

/* When the timer will fire, by the host's wall clock, to 10 ms. */
static int64_t true_expiry(int fd)
{
	struct itimerspec setting;
	int64_t before;

	do {
		before = now(CLOCK_REALTIME);
		REQUIRE(!timerfd_gettime(fd, &setting));
	} while (now(CLOCK_REALTIME) - before > 10 * MSEC);
	return before + to_ns(setting.it_value);
}

#define EDGES		16
#define FIRST_TIMER	100

/* How long before each of some whole seconds the sandbox's wall clock shows it. */
static void find_edges(const struct box *box, int64_t first, int64_t *leads)
{
	for (int i = 0; i < EDGES; i++) {
		__autoclose int fd = timerfd_create(CLOCK_REALTIME, 0);

		REQUIRE(dup2(fd, FIRST_TIMER + i) >= 0);
	}
	REQUIRE(!box_wait(box_call(box, "arm", "%d %ld %d", FIRST_TIMER, first, EDGES)));
	for (int i = 0; i < EDGES; i++)
		leads[i] = first + i * SECOND - true_expiry(FIRST_TIMER + i);
}

TEST_F_TIMEOUT(clock, edges_are_jittered_by_a_key_of_its_own, CLOCK_PATIENCE)
{
	int64_t first = time(NULL) * SECOND + HOUR, host[EDGES], one[EDGES], again[EDGES], two[EDGES];
	int apart_from_next = 0, apart_from_other = 0;

	ASSERT_EQ(0, clock_box_start(&self->box, SECOND, HOST_TIME));
	ASSERT_EQ(0, clock_box_start(&self->other, SECOND, HOST_TIME));
	find_edges(NULL, first, host);
	find_edges(&self->box, first, one);
	find_edges(&self->box, first, again);
	find_edges(&self->other, first, two);

	for (int i = 0; i < EDGES; i++) {
		EXPECT_LE(llabs(host[i]), 10 * MSEC);
		EXPECT_LE(llabs(one[i] - again[i]), 10 * MSEC);
		EXPECT_GT(one[i], SECOND);
		EXPECT_LE(one[i], 2 * SECOND + 10 * MSEC);
		apart_from_next += llabs(one[i] - one[(i + 1) % EDGES]) > 50 * MSEC;
		apart_from_other += llabs(one[i] - two[i]) > 50 * MSEC;
	}
	EXPECT_GE(apart_from_next, EDGES / 4);
	EXPECT_GE(apart_from_other, EDGES / 4);
}

INSIDE(has_setting)
{
	char *rest;
	int64_t resolution = strtoll(arg, &rest, 10), start = strtoll(rest, NULL, 10);
	int64_t first = now(CLOCK_REALTIME), time;

	do {
		time = now(CLOCK_REALTIME);
		REQUIRE(time >= start && time < start + HOUR && (time - start) % resolution == 0);
	} while (time < first + 200 * MSEC);
	return 0;
}

TEST_F_TIMEOUT(clock, many_sandboxes_keep_their_own_time, CLOCK_PATIENCE)
{
	static struct box boxes[6];
	pid_t pids[ARRAY_SIZE(boxes)];

	for (size_t i = 0; i < ARRAY_SIZE(boxes); i++) {
		int64_t resolution = MSEC + i * 7001 * USEC, start = YEAR_2001 + i * 100000 * HOUR;

		EXPECT_EQ(0, clock_box_start(&boxes[i], resolution, start));
		pids[i] = box_call(&boxes[i], "has_setting", "%ld %ld", resolution, start);
	}
	for (size_t i = 0; i < ARRAY_SIZE(boxes); i++) {
		EXPECT_EQ(0, box_wait(pids[i]));
		EXPECT_EQ(0, box_destroy(&boxes[i]));
	}
}

/* Answers each byte on descriptor 100 with its wall time, read from the vDSO. */
#define LINE	100

INSIDE(tell_time)
{
	char request;

	while (read(LINE, &request, 1) == 1) {
		int64_t time = now(CLOCK_REALTIME);

		REQUIRE(write(LINE, &time, sizeof(time)) == sizeof(time));
		if (request == 's')
			while (recv(LINE, &request, 1, MSG_PEEK | MSG_DONTWAIT) < 0)
				;
	}
	return 0;
}

static int start_teller(const struct box *box, pid_t *pid)
{
	int ends[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	REQUIRE(dup2(ends[1], LINE) == LINE);
	*pid = box_call(box, "tell_time", "%s", "");
	close(LINE);
	close(ends[1]);
	return ends[0];
}

/* After 's' it spins until the next request; else it sleeps. */
static int64_t ask(int line, char request)
{
	int64_t time;

	REQUIRE(write(line, &request, 1) == 1 && read(line, &time, sizeof(time)) == sizeof(time));
	return time;
}

static bool is_ticking(void)
{
	__autofree char *line = NULL;
	FILE *timers = fopen("/proc/timer_list", "re");
	bool found = false;
	size_t size;

	REQUIRE(timers);
	while (!found && getline(&line, &size, timers) > 0)
		found = strstr(line, "ticker_fired");
	fclose(timers);
	return found;
}

TEST_F_TIMEOUT(clock, an_idle_sandbox_takes_no_ticks_and_wakes_on_time, CLOCK_PATIENCE)
{
	int64_t before;
	pid_t pid;
	int line;

	ASSERT_EQ(0, clock_box_start(&self->box, 10 * MSEC, HOST_TIME));
	line = start_teller(&self->box, &pid);
	ask(line, 's');
	while (!is_ticking())
		;

	for (int round = 0; round < 5; round++) {
		before = now(CLOCK_REALTIME);
		EXPECT_GE(ask(line, 'w'), before);
		before = now(CLOCK_MONOTONIC);
		while (now(CLOCK_MONOTONIC) < before + 100 * MSEC)
			if (is_ticking())
				before = now(CLOCK_MONOTONIC);
	}
	close(line);
	EXPECT_EQ(0, box_wait(pid));
}

static void step_host_clock(time_t seconds)
{
	struct timex step = { .modes = ADJ_SETOFFSET, .time.tv_sec = seconds };

	REQUIRE(adjtimex(&step) >= 0);
}

TEST_F_TIMEOUT(clock, the_reported_offset_holds_when_the_host_sets_its_clock, CLOCK_PATIENCE)
{
	int64_t offset, before, inside, after;
	pid_t pid;
	int line;

	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, YEAR_2035));
	offset = clock_box_offset(&self->box);
	line = start_teller(&self->box, &pid);

	for (int step = 1000; step >= -1000; step -= 2000) {
		step_host_clock(step);
		/* The change shows from the next tick. */
		nanosleep(&(struct timespec){ .tv_nsec = 2 * MSEC }, NULL);
		before = now(CLOCK_REALTIME);
		inside = ask(line, 'w') - offset;
		after = now(CLOCK_REALTIME);
		EXPECT_GE(inside, before);
		EXPECT_LE(inside, after + 2 * MSEC);
	}
	close(line);
	EXPECT_EQ(0, box_wait(pid));
}

/* Uptime is what was passed as the argument, plus at most the sandbox's age. */
INSIDE(is_young)
{
	static const clockid_t ids[] = { CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME };
	int64_t age = now(CLOCK_REALTIME) - YEAR_2001;
	struct sysinfo info;

	REQUIRE(!sysinfo(&info));
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		int64_t uptime = now(ids[i]) - 1000 * SECOND;

		REQUIRE(uptime >= age && uptime < now(CLOCK_REALTIME) - YEAR_2001 + MSEC);
	}
	REQUIRE(info.uptime >= 1000 + age / SECOND);
	REQUIRE(info.uptime <= 1002 + (now(CLOCK_REALTIME) - YEAR_2001) / SECOND);
	return 0;
}

TEST_F(clock, uptime_starts_at_1000_seconds)
{
	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, YEAR_2001));
	EXPECT_EQ(0, call(&self->box, "is_young"));
}

static void *read_in_order(void *latest)
{
	for (int i = 0; i < 20000; i++) {
		int64_t seen = __atomic_load_n((int64_t *)latest, __ATOMIC_SEQ_CST);
		int64_t time = i % 16 ? now(CLOCK_MONOTONIC) : by_syscall(CLOCK_MONOTONIC);

		REQUIRE(time > seen);
		__atomic_store_n((int64_t *)latest, time, __ATOMIC_SEQ_CST);
	}
	return NULL;
}

/*
 * A rate never divides by zero.  Wall time is not nudged: libuuid counts its
 * own calls while that stands still, and repeats ids if it then creeps.
 */
INSIDE(readings_differ)
{
	int64_t latest = 0, wall = now(CLOCK_REALTIME);
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, read_in_order, &latest));
	read_in_order(&latest);
	REQUIRE(!pthread_join(thread, NULL));
	for (int i = 0; i < 5000; i++)
		REQUIRE((now(CLOCK_REALTIME) - wall) % (100 * MSEC) == 0);
	return 0;
}

TEST_F_TIMEOUT(clock, monotonic_readings_differ_and_wall_readings_do_not_creep, CLOCK_PATIENCE)
{
	ASSERT_EQ(0, clock_box_start(&self->box, 100 * MSEC, HOST_TIME));
	EXPECT_EQ(0, call(&self->box, "readings_differ"));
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
	EXPECT_EQ(0, call(&self->box, "jitter_is_healthy"));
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
	EXPECT_EQ(12, call(NULL, "enable_tsc"));
	EXPECT_EQ(10, call(&self->box, "enable_tsc"));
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
		REQUIRE(!getcpu(&by_vdso, &node) && by_vdso == cpu && by_rdtscp == (node << 12 | cpu));
	}
	return 0;
}

TEST_F(clock, rdtscp_and_getcpu_name_the_cpu)
{
	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	EXPECT_EQ(0, call(&self->box, "knows_its_cpu"));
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
		time = i % 2 ? now(CLOCK_MONOTONIC) : by_syscall(CLOCK_MONOTONIC);
		REQUIRE(time >= before && time < now(CLOCK_MONOTONIC_COARSE) + MSEC);
	}
	REQUIRE(!mprotect(word, PAGE, PROT_READ));
	REQUIRE(by_syscall(CLOCK_MONOTONIC) != by_syscall(CLOCK_MONOTONIC));
	return 0;
}

TEST_F(clock, a_process_cannot_move_its_readings_out_of_the_tick)
{
	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	EXPECT_EQ(0, call(&self->box, "spoil_last_reading"));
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
	REQUIRE(by_syscall(CLOCK_MONOTONIC) != by_syscall(CLOCK_MONOTONIC));
	_exit(syscall(SYS_arch_prctl, strtol(arg, NULL, 10), 0) < 0 ? errno : 0);
}

TEST_F(clock, the_stock_vdso_cannot_be_had)
{
	static const int requests[] = { ARCH_MAP_VDSO_64, ARCH_MAP_VDSO_32 };

	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, HOST_TIME));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		EXPECT_EQ(0, box_wait(box_call(NULL, "map_stock_vdso", "%d", requests[i])));
		EXPECT_EQ(EEXIST, box_wait(box_call(&self->box, "map_stock_vdso", "%d", requests[i])));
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
	EXPECT_EQ(0, call(NULL, "make_namespace"));
	EXPECT_EQ(EPERM, call(&self->box, "make_namespace"));
	EXPECT_EQ(0, box_wait(box_call(NULL, "join_namespace", "%d", host)));
	EXPECT_EQ(EPERM, box_wait(box_call(&self->box, "join_namespace", "%d", host)));
	EXPECT_EQ(EACCES, call(&self->box, "set_offsets"));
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

TEST_F_TIMEOUT(clock, a_process_outlives_its_sandbox_and_the_module, CLOCK_PATIENCE)
{
	int64_t before;
	pid_t pid;
	int line;

	ASSERT_EQ(0, clock_box_start(&self->box, MSEC, YEAR_2001));
	line = start_teller(&self->box, &pid);
	EXPECT_LT(ask(line, 'w'), YEAR_2001 + HOUR);
	ASSERT_EQ(0, box_sh(NULL, "echo %d >/sys/fs/cgroup/cgroup.procs", pid));
	ASSERT_EQ(0, box_destroy(&self->box));

	ASSERT_EQ(0, box_sh(NULL, "rmmod pbox"));
	before = now(CLOCK_REALTIME);
	EXPECT_GE(ask(line, 'w'), before);
	EXPECT_EQ(0, box_sh(NULL, "grep -qF '[vdso]' /proc/%d/maps", pid));
	close(line);
	EXPECT_EQ(0, box_wait(pid));
	ASSERT_EQ(0, box_sh(NULL, "if [ -n \"$PBOX_KO\" ]; then insmod \"$PBOX_KO\"; else modprobe pbox; fi"));
}

TEST_HARNESS_MAIN
