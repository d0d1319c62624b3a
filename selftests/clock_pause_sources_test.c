// SPDX-License-Identifier: GPL-2.0
/* No source of time counts a pause, and no stamp from before it changes. */
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <x86intrin.h>

#include "pause_test.h"

/* Longer than any source's step, with room to spare. */
#define LONG_PAUSE	(2500 * MSEC)
#define PERIOD		(10 * MSEC)
#define CLOCK_T		(10 * MSEC)

/* Sources of time, in ns.  Each makes what it needs when it is first read. */

static int64_t by_vdso(long id)
{
	return now(id);
}

static int64_t by_syscall(long id)
{
	return now_by_syscall(id);
}

static int64_t by_rdtsc(long unused)
{
	static double ns_per_cycle;

	if (!ns_per_cycle)
		ns_per_cycle = (double)now(CLOCK_MONOTONIC) / __rdtsc();
	return __rdtsc() * ns_per_cycle;
}

static int64_t by_times(long unused)
{
	return times(&(struct tms){}) * CLOCK_T;
}

static int64_t by_sysinfo(long unused)
{
	struct sysinfo info;

	REQUIRE(!sysinfo(&info));
	return info.uptime * SECOND;
}

static int64_t by_uptime(long unused)
{
	return strtod(text_of("/proc/uptime"), NULL) * SECOND;
}

static int64_t boot_time(long unused)
{
	return number_after(text_of("/proc/stat"), "btime ") * SECOND;
}

static int64_t start_time(long pid)
{
	const char *field = strrchr(text_of("/proc/%ld/stat", pid ?: getpid()), ')');

	for (int i = 0; i < 20; i++)
		field = strchr(field, ' ') + 1;
	return strtoll(field, NULL, 10) * CLOCK_T;
}

static int64_t by_new_process(long unused)
{
	pid_t pid = fork();
	int64_t time;

	if (!pid)
		_exit(0);
	time = start_time(pid);
	REQUIRE(!box_wait(pid));
	return time;
}

static int64_t mtime_of(const char *path)
{
	struct stat st;

	REQUIRE(!stat(path, &st));
	return to_ns(st.st_mtim);
}

static void make_file(const char *path)
{
	unlink(path);
	REQUIRE(!close(open(path, O_CREAT | O_WRONLY, 0644)));
}

static int64_t by_new_file(long unused)
{
	make_file("/share/new");
	return mtime_of("/share/new");
}

/* A file that was written or, with a distance, dated so far @ahead. */
static int64_t old_file(long ahead)
{
	struct timespec time = to_timespec(now(CLOCK_REALTIME) + ahead);
	char path[64];

	snprintf(path, sizeof(path), "/share/old%ld", ahead);
	if (access(path, F_OK)) {
		make_file(path);
		REQUIRE(!ahead || !utimensat(AT_FDCWD, path, (struct timespec []){ time, time }, 0));
	}
	return mtime_of(path);
}

static int64_t by_new_semaphore(long unused)
{
	int id = semget(IPC_PRIVATE, 1, 0600);
	struct semid_ds set;

	REQUIRE(!semctl(id, 0, IPC_STAT, &set) && !semctl(id, 0, IPC_RMID));
	return set.sem_ctime * SECOND;
}

static int64_t packet_stamp(long fresh)
{
	struct sockaddr_in self = { AF_INET, htons(1000 + fresh), { htonl(INADDR_LOOPBACK) } };
	static int sockets[2];
	int *fd = &sockets[fresh], first = !*fd;
	struct timespec stamp;

	if (first) {
		*fd = socket(AF_INET, SOCK_DGRAM, 0);
		REQUIRE(!bind(*fd, (void *)&self, sizeof(self)));
		REQUIRE(!connect(*fd, (void *)&self, sizeof(self)));
		ioctl(*fd, SIOCGSTAMPNS, &stamp);
	}
	if (first || fresh)
		REQUIRE(write(*fd, "", 1) == 1 && read(*fd, &stamp, 1) == 1);
	REQUIRE(!ioctl(*fd, SIOCGSTAMPNS, &stamp));
	return to_ns(stamp);
}

static const struct itimerspec in_an_hour = { .it_value.tv_sec = HOUR / SECOND };
static const struct itimerspec periodic = { { 0, PERIOD }, { 0, PERIOD } };

static int64_t by_timerfd_left(long id)
{
	static int fds[CLOCK_BOOTTIME + 1];
	struct itimerspec setting = { .it_value = to_timespec(now(id) + HOUR) };

	if (!fds[id]) {
		fds[id] = timerfd_create(id, 0);
		REQUIRE(!timerfd_settime(fds[id], TFD_TIMER_ABSTIME, &setting, NULL));
	}
	REQUIRE(!timerfd_gettime(fds[id], &setting));
	return -to_ns(setting.it_value);
}

static int64_t by_timer_left(long notify)
{
	struct sigevent event = { .sigev_notify = notify, .sigev_signo = SIGKILL };
	static timer_t timers[2];
	static bool made[2];
	struct itimerspec left;

	if (!made[notify]) {
		REQUIRE(!timer_create(CLOCK_REALTIME, &event, &timers[notify]));
		REQUIRE(!timer_settime(timers[notify], 0, &in_an_hour, NULL));
		made[notify] = true;
	}
	REQUIRE(!timer_gettime(timers[notify], &left));
	return -to_ns(left.it_value);
}

static int64_t by_alarm_left(long unused)
{
	struct itimerval left;
	static bool made;

	if (!made)
		alarm(HOUR / SECOND);
	made = true;
	REQUIRE(!getitimer(ITIMER_REAL, &left));
	return -(left.it_value.tv_sec * SECOND + left.it_value.tv_usec * USEC);
}

/* The next two are left expired, and so in no queue, when the pause begins. */
static int64_t by_timerfd_count(long unused)
{
	static uint64_t total;
	static int fd;
	uint64_t count;

	if (!fd) {
		fd = timerfd_create(CLOCK_MONOTONIC, 0);
		REQUIRE(!timerfd_settime(fd, 0, &periodic, NULL));
	}
	REQUIRE(read(fd, &count, sizeof(count)) == sizeof(count));
	total += count;
	return total * PERIOD;
}

static int64_t by_timer_count(long unused)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	static int64_t total;
	siginfo_t info;
	timer_t timer;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	if (!total) {
		REQUIRE(!sigprocmask(SIG_BLOCK, &set, NULL));
		REQUIRE(!timer_create(CLOCK_MONOTONIC, &event, &timer));
		REQUIRE(!timer_settime(timer, 0, &periodic, NULL));
	}
	REQUIRE(sigwaitinfo(&set, &info) == SIGUSR1);
	total += 1 + info.si_overrun;
	return total * PERIOD;
}

#define RUNNING(fn, arg, step)	{ #fn " " #arg, fn, arg, step }
#define FIXED(fn, arg)		{ #fn " " #arg, fn, arg, 0 }

static const struct {
	const char *name;
	int64_t (*read)(long arg);
	long arg;
	int64_t step;	/* 0 if it must not move at all */
} sources[] = {
	RUNNING(by_vdso, CLOCK_REALTIME, MSEC),
	RUNNING(by_vdso, CLOCK_MONOTONIC, MSEC),
	RUNNING(by_vdso, CLOCK_MONOTONIC_RAW, MSEC),
	RUNNING(by_vdso, CLOCK_REALTIME_COARSE, MSEC),
	RUNNING(by_vdso, CLOCK_BOOTTIME, MSEC),
	RUNNING(by_vdso, CLOCK_TAI, MSEC),
	RUNNING(by_syscall, CLOCK_REALTIME, MSEC),
	RUNNING(by_syscall, CLOCK_MONOTONIC, MSEC),
	RUNNING(by_rdtsc, 0, MSEC),
	RUNNING(by_times, 0, CLOCK_T),
	RUNNING(by_sysinfo, 0, SECOND),
	RUNNING(by_uptime, 0, CLOCK_T),
	RUNNING(by_new_process, 0, CLOCK_T),
	RUNNING(by_new_file, 0, MSEC),
	RUNNING(by_new_semaphore, 0, SECOND),
	RUNNING(packet_stamp, true, MSEC),
	RUNNING(by_timerfd_left, CLOCK_REALTIME, MSEC),
	RUNNING(by_timerfd_left, CLOCK_MONOTONIC, MSEC),
	RUNNING(by_timerfd_left, CLOCK_BOOTTIME, MSEC),
	RUNNING(by_timer_left, SIGEV_SIGNAL, MSEC),
	RUNNING(by_timer_left, SIGEV_NONE, MSEC),
	RUNNING(by_alarm_left, 0, MSEC),
	RUNNING(by_timerfd_count, 0, PERIOD),
	RUNNING(by_timer_count, 0, PERIOD),
	FIXED(boot_time, 0),
	FIXED(start_time, 0),
	FIXED(old_file, 0),
	FIXED(old_file, SECOND),
	FIXED(old_file, HOUR),
	FIXED(packet_stamp, false),
};

/* Told in the end how long the host let it run, which is the most that a source may have moved. */
INSIDE(compare_sources)
{
	int64_t before[ARRAY_SIZE(sources)], moved[ARRAY_SIZE(sources)], ran;
	int link = strtol(arg, NULL, 10), wrong = 0;

	tell(link, 0);
	hear(link);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		before[i] = sources[i].read(sources[i].arg);
	usleep(3 * PERIOD / USEC);
	tell(link, 0);
	hear(link);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		moved[i] = sources[i].read(sources[i].arg) - before[i];
	tell(link, 0);
	ran = hear(link);

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		int64_t step = sources[i].step;

		if (moved[i] < (step && step < SECOND) || moved[i] > (step ? ran + step + 4 * MSEC : 0)) {
			fprintf(stderr, "# %s moved %ld ns in %ld\n", sources[i].name, moved[i], ran);
			wrong++;
		}
	}
	/* What the host wrote meanwhile has its place among the sandbox's files. */
	REQUIRE(mtime_of("/share/meanwhile") >= old_file(0));
	REQUIRE(mtime_of("/share/meanwhile") <= now(CLOCK_REALTIME));
	usleep(50 * MSEC / USEC);
	REQUIRE(mtime_of("/share/meanwhile") < by_new_file(0));
	return wrong;
}

TEST_F(pause, no_source_counts_it)
{
	int64_t began, paused, resumed, offset;
	int link = self->link[0];
	pid_t pid;

	/* So that the sandbox starts behind the host. */
	set_paused(&self->box, true);
	usleep(100000);
	set_paused(&self->box, false);
	offset = clock_box_offset(&self->box);
	ASSERT_EQ(0, chdir(self->box.share));
	pid = call_linked(&self->box, "compare_sources", self->link);

	began = now(CLOCK_REALTIME);
	tell(link, 0);
	hear(link);
	set_paused(&self->box, true);
	paused = now(CLOCK_REALTIME);
	tell(link, 0);
	usleep(LONG_PAUSE / USEC);
	make_file("meanwhile");
	resumed = now(CLOCK_REALTIME);
	set_paused(&self->box, false);
	hear(link);
	tell(link, now(CLOCK_REALTIME) - began - (resumed - paused));
	EXPECT_EQ(0, box_wait(pid));

	EXPECT_LE(clock_box_offset(&self->box), offset - (resumed - paused));
	EXPECT_GE(clock_box_offset(&self->box), offset - (now(CLOCK_REALTIME) - began));
	/* The host has the true times. */
	EXPECT_LT(mtime_of("old0"), paused);
	EXPECT_GT(mtime_of("new"), resumed);
}

TEST_HARNESS_MAIN
