// SPDX-License-Identifier: GPL-2.0
/*
 * Reads the time in every way that this ABI and C library have.
 *
 *   clock_read fine|coarse RESOLUTION	every source is so
 *   clock_read wall START		every wall clock is in the hour from START
 *   clock_read stat FILE		every stat call agrees with the clock
 */
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <unistd.h>

#include "nanoseconds.h"

/* How many steps of each source are looked at. */
#define STEPS		5
/* The most that the emulated counter moves within a tick, for each read. */
#define TSC_STEP_MAX	64

static int64_t resolution;

/* On i386 these numbers are the calls with 32-bit times, which the C library does not use. */
static int64_t raw_pair(long nr, clockid_t id)
{
	long pair[2];

	MUST(!syscall(nr, id, pair));
	return pair[0] * SECOND + pair[1];
}

static int64_t by_syscall(int id)
{
	return raw_pair(SYS_clock_gettime, id);
}

static int64_t by_gettimeofday(int unused)
{
	struct timeval tv;

	MUST(!gettimeofday(&tv, NULL));
	return tv.tv_sec * SECOND + tv.tv_usec * USEC;
}

static int64_t by_raw_gettimeofday(int unused)
{
	long pair[2];
	int zone[2];

	MUST(!syscall(SYS_gettimeofday, pair, zone));
	return pair[0] * SECOND + pair[1] * USEC;
}

static int64_t by_adjtimex(int unused)
{
	struct timex timex = {};

	MUST(adjtimex(&timex) >= 0);
	return timex.time.tv_sec * SECOND +
	       timex.time.tv_usec * (timex.status & STA_NANO ? 1 : USEC);
}

static int64_t by_time(int raw)
{
	return (raw ? syscall(SYS_time, NULL) : time(NULL)) * SECOND;
}

static int64_t by_times(int unused)
{
	return syscall(SYS_times, NULL) * (SECOND / sysconf(_SC_CLK_TCK));
}

static int64_t by_getrusage(int unused)
{
	struct rusage usage;

	MUST(!getrusage(RUSAGE_SELF, &usage));
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * USEC;
}

static int64_t by_process_clock(int unused)
{
	clockid_t id;

	MUST(!clock_getcpuclockid(getpid(), &id));
	return now(id);
}

enum { WALL = 1, NUDGED = 2, ALWAYS_COARSE = 4, SECONDS = 8 };

#define BY_LIBC(id, flags)	{ #id, now, id, flags }
#define BY_SYSCALL(id, flags)	{ #id " by system call", by_syscall, id, flags }

static const struct source {
	const char *name;
	int64_t (*read)(int arg);
	int arg;
	unsigned int flags;
} sources[] = {
	BY_LIBC(CLOCK_REALTIME, WALL),
	BY_SYSCALL(CLOCK_REALTIME, WALL),
	BY_LIBC(CLOCK_REALTIME_COARSE, WALL | ALWAYS_COARSE),
	BY_SYSCALL(CLOCK_REALTIME_COARSE, WALL | ALWAYS_COARSE),
	BY_LIBC(CLOCK_TAI, WALL),
	BY_SYSCALL(CLOCK_TAI, WALL),
	BY_LIBC(CLOCK_MONOTONIC, NUDGED),
	BY_SYSCALL(CLOCK_MONOTONIC, NUDGED),
	BY_LIBC(CLOCK_MONOTONIC_RAW, NUDGED),
	BY_SYSCALL(CLOCK_MONOTONIC_RAW, NUDGED),
	BY_LIBC(CLOCK_MONOTONIC_COARSE, ALWAYS_COARSE),
	BY_SYSCALL(CLOCK_MONOTONIC_COARSE, ALWAYS_COARSE),
	BY_LIBC(CLOCK_BOOTTIME, NUDGED),
	BY_SYSCALL(CLOCK_BOOTTIME, NUDGED),
	BY_LIBC(CLOCK_PROCESS_CPUTIME_ID, 0),
	BY_SYSCALL(CLOCK_PROCESS_CPUTIME_ID, 0),
	BY_LIBC(CLOCK_THREAD_CPUTIME_ID, 0),
	BY_SYSCALL(CLOCK_THREAD_CPUTIME_ID, 0),
	{ "a process's CPU clock", by_process_clock },
	{ "getrusage", by_getrusage },
	{ "gettimeofday", by_gettimeofday, 0, WALL },
	{ "gettimeofday by system call", by_raw_gettimeofday, 0, WALL },
	{ "adjtimex", by_adjtimex, 0, WALL },
	{ "times", by_times, 0, ALWAYS_COARSE },
	{ "time", by_time, 0, WALL | SECONDS },
	{ "time by system call", by_time, 1, WALL | SECONDS },
};

/* Each step is a whole number of ticks.  A nudged clock counts its reads in between. */
static bool is_coarse(const struct source *source)
{
	int64_t last = source->read(source->arg), next;
	int64_t tick = source->flags & NUDGED ? last - last % resolution : last;

	for (int steps = 0; steps < STEPS; last = next) {
		next = source->read(source->arg);
		MUST(next >= last);
		if (next == last || (source->flags & NUDGED && next == last + 1))
			continue;
		if ((next - tick) % resolution)
			return false;
		steps++;
	}
	return true;
}

static uint64_t read_tsc(bool with_cpu)
{
	unsigned int cpu;

	return with_cpu ? __builtin_ia32_rdtscp(&cpu) : __builtin_ia32_rdtsc();
}

/* The counter cannot time a system call, unless a tick starts meanwhile; yet it runs. */
static bool tsc_is_coarse(bool with_cpu)
{
	int64_t start = now(CLOCK_MONOTONIC), before;
	uint64_t first = read_tsc(with_cpu), cycles;

	for (int samples = 0; samples < STEPS;) {
		before = now(CLOCK_MONOTONIC);
		cycles = -read_tsc(with_cpu);
		syscall(SYS_getppid);
		cycles += read_tsc(with_cpu);
		if (now(CLOCK_MONOTONIC) - before >= resolution / 2)
			continue;
		if (cycles > TSC_STEP_MAX)
			return false;
		samples++;
	}
	while (now(CLOCK_MONOTONIC) < start + 4 * resolution)
		;
	/* No counter runs at under 100 MHz. */
	MUST(read_tsc(with_cpu) - first > (uint64_t)resolution / 10);
	return true;
}

static bool says_coarse(clockid_t id)
{
	struct timespec ts;

	MUST(!clock_getres(id, &ts) && !clock_getres(id, NULL));
	MUST(to_ns(ts) == raw_pair(SYS_clock_getres, id));
	return to_ns(ts) == resolution;
}

static int expect(const char *name, bool found, bool wanted)
{
	if (found != wanted)
		fprintf(stderr, "# %s is %s\n", name, found ? "coarse" : "fine");
	return found != wanted;
}

static int check_steps(bool coarse)
{
	int wrong = 0;

	for (const struct source *s = sources; s < sources + ARRAY_SIZE(sources); s++) {
		if (s->flags & SECONDS || (s->flags & ALWAYS_COARSE && !coarse))
			continue;
		wrong += expect(s->name, is_coarse(s), coarse);
		if (s->read == now)
			wrong += expect("its resolution", says_coarse(s->arg), coarse);
	}
	wrong += expect("rdtsc", tsc_is_coarse(false), coarse);
	wrong += expect("rdtscp", tsc_is_coarse(true), coarse);
	return !!wrong;
}

static int check_wall(int64_t start)
{
	int wrong = 0;

	for (const struct source *s = sources; s < sources + ARRAY_SIZE(sources); s++) {
		int64_t time = s->read(s->arg);

		if (s->flags & WALL && (time < start || time > start + HOUR)) {
			fprintf(stderr, "# %s shows %lld\n", s->name, (long long)time);
			wrong = 1;
		}
	}
	return wrong;
}

/* The system calls that fill a stat structure, and where each puts the seconds of st_mtime. */
static const struct {
	long nr;
	size_t offset;
} stat_calls[] = {
#ifdef __i386__
	{ SYS_oldfstat, 24 }, { SYS_fstat, 40 }, { SYS_fstat64, 72 },
#else
	{ SYS_fstat, 88 },
#endif
};

#define STATX_MTIME_OFFSET	112

static void check_mtime(int fd, const char *path, time_t wanted)
{
	uint32_t buf[64];
	struct stat st;

	MUST(!stat(path, &st) && st.st_mtime == wanted);
	MUST(!syscall(SYS_statx, AT_FDCWD, path, 0, 0x7ff, buf));
	MUST(buf[STATX_MTIME_OFFSET / sizeof(*buf)] == (uint32_t)wanted);
	for (size_t i = 0; i < ARRAY_SIZE(stat_calls); i++) {
		MUST(!syscall(stat_calls[i].nr, fd, buf));
		MUST(buf[stat_calls[i].offset / sizeof(*buf)] == (uint32_t)wanted);
	}
}

static int check_stat(const char *path)
{
	int64_t before = now(CLOCK_REALTIME);
	int fd = open(path, O_CREAT | O_EXCL | O_WRONLY, 0600);
	long times[4] = {};
	struct stat st;

	MUST(fd >= 0 && !fstat(fd, &st));
	MUST(to_ns(st.st_mtim) > before - HOUR && to_ns(st.st_mtim) <= now(CLOCK_REALTIME));
	MUST(st.st_atime == st.st_mtime && st.st_ctime == st.st_mtime);
	check_mtime(fd, path, st.st_mtime);

	times[0] = st.st_mtime + 100;
	times[1] = times[0];
	MUST(!syscall(SYS_utime, path, times));
	check_mtime(fd, path, times[1]);

	times[1] = 0;
	times[2] = st.st_mtime + 200;
	MUST(!syscall(SYS_utimes, path, times));
	check_mtime(fd, path, times[2]);

	times[2] = st.st_mtime + 300;
	MUST(!syscall(SYS_utimensat, AT_FDCWD, path, times, 0));
	check_mtime(fd, path, times[2]);
	return !!unlink(path);
}

int main(int argc, char **argv)
{
	MUST(argc == 3);
	if (!strcmp(argv[1], "stat"))
		return check_stat(argv[2]);
	if (!strcmp(argv[1], "wall"))
		return check_wall(strtoll(argv[2], NULL, 10));
	resolution = strtoll(argv[2], NULL, 10);
	MUST(resolution > 0);
	return check_steps(!strcmp(argv[1], "coarse"));
}
