// SPDX-License-Identifier: GPL-2.0
/* The times in the kernel's files, its log and its statistics, and those that it puts on things. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/klog.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/timerfd.h>
#include <sys/xattr.h>

#include "harness.h"
#include "clock_box.h"

#define CLOCK_T			(10 * MSEC)
#define I386_SYSINFO		116
#define SYSLOG_ACTION_READ_ALL	3

FIXTURE(proc) {
	struct box box;
};

FIXTURE_SETUP(proc)
{
}

FIXTURE_TEARDOWN(proc)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

/* By its number in proc(5). */
static int64_t stat_field(const char *text, int field)
{
	text = strrchr(text, ')');
	for (int i = 2; i < field; i++)
		text = strchr(text + 1, ' ');
	return strtoll(text, NULL, 10) * CLOCK_T;
}

static int64_t cpu_time_in(long folder)
{
	const char *text = text_of("/proc/%s/stat", (const char *)folder);

	return stat_field(text, 14) + stat_field(text, 15);
}

static int64_t start_of_a_child(long as_thread)
{
	int64_t before = now(CLOCK_BOOTTIME), start;
	pid_t child = fork();

	if (!child)
		_exit(0);
	start = stat_field(as_thread ? text_of("/proc/%d/task/%d/stat", child, child) :
				       text_of("/proc/%d/stat", child), 22);
	REQUIRE(start > before - CLOCK_T && start <= now(CLOCK_BOOTTIME) && !box_wait(child));
	return start;
}

static int64_t time_of_a_cpu(long unused)
{
	char *text = strstr(text_of("/proc/stat"), "\ncpu0") + strlen("\ncpu0");
	int64_t sum = 0;

	while (*text == ' ')
		sum += strtoll(text, &text, 10);
	return sum * CLOCK_T;
}

static int64_t count_in_stat(long label)
{
	return number_after(text_of("/proc/stat"), (const char *)label);
}

/* A sleep ends by an interrupt. */
static bool rises(const struct clock_source *source)
{
	int64_t before = source->read(source->arg);

	usleep(1000);
	return source->read(source->arg) != before;
}

static int64_t cgroup_usage(long label)
{
	return number_after(text_of("/sys/fs/cgroup/cpu.stat"), (const char *)label) * USEC;
}

static int64_t timerfd_info(long unused)
{
	struct itimerspec setting = { .it_value = to_timespec(HOUR) };
	__autoclose int fd = timerfd_create(CLOCK_MONOTONIC, 0);
	const char *text;

	REQUIRE(!timerfd_settime(fd, 0, &setting, NULL));
	text = text_of("/proc/self/fdinfo/%d", fd);
	REQUIRE(strstr(text, ")\nit_interval: (0, 0)\n"));
	return number_after(text, "it_value: (") + number_after(text, ", ");
}

static int64_t touch(const char *path)
{
	__autoclose int fd = open(path, O_CREAT | O_WRONLY, 0600);
	struct stat st;

	REQUIRE(write(fd, "", 1) == 1 && !fstat(fd, &st));
	return to_ns(st.st_mtim);
}

/* Within a tick, the nanoseconds count changes. */
static int64_t file_time(long unused)
{
	return touch("/dev/shm/clock") / MSEC * MSEC;
}

/* The folder is new with its network namespace. */
static bool listing_attributes_stamps_finely(const struct clock_source *source)
{
	DIR *folder = opendir("/sys/class/net/lo/statistics");
	struct dirent *entry;
	bool fine = false;

	REQUIRE(folder && !fchdir(dirfd(folder)));
	while ((entry = readdir(folder))) {
		struct stat st;

		if (entry->d_type != DT_REG)
			continue;
		REQUIRE(listxattr(entry->d_name, NULL, 0) >= 0 && !stat(entry->d_name, &st));
		/* Within a tick, the nanoseconds count changes. */
		fine |= to_ns(st.st_mtim) % MSEC > USEC;
	}
	closedir(folder);
	return fine;
}

static int64_t queue_time(long unused)
{
	int id = msgget(IPC_PRIVATE, 0600);
	struct msqid_ds queue;

	REQUIRE(!msgsnd(id, &(long){ 1 }, 0, 0));
	REQUIRE(!msgctl(id, IPC_STAT, &queue) && !msgctl(id, IPC_RMID, NULL));
	REQUIRE(!queue.msg_rtime && labs(queue.msg_stime - queue.msg_ctime) < HOUR / SECOND);
	return queue.msg_stime * SECOND;
}

static int64_t semaphore_time(long unused)
{
	int id = semget(IPC_PRIVATE, 1, 0600);
	struct semid_ds set;

	REQUIRE(!semop(id, &(struct sembuf){ .sem_op = 1 }, 1));
	REQUIRE(!semctl(id, 0, IPC_STAT, &set) && !semctl(id, 0, IPC_RMID));
	REQUIRE(labs(set.sem_otime - set.sem_ctime) < HOUR / SECOND);
	return set.sem_otime * SECOND;
}

static int64_t segment_time(long unused)
{
	int id = shmget(IPC_PRIVATE, 1, 0600);
	struct shmid_ds segment;

	REQUIRE(!shmdt(shmat(id, NULL, 0)));
	REQUIRE(!shmctl(id, IPC_STAT, &segment) && !shmctl(id, IPC_RMID, NULL));
	REQUIRE(labs(segment.shm_atime - segment.shm_ctime) < HOUR / SECOND);
	REQUIRE(labs(segment.shm_dtime - segment.shm_ctime) < HOUR / SECOND);
	return segment.shm_ctime * SECOND;
}

static int64_t open_file(long path)
{
	__autoclose int fd = open((const char *)path, O_RDONLY);

	return fd < 0 ? errno : 0;
}

static int64_t read_log(long unused)
{
	char text[256];

	return klogctl(SYSLOG_ACTION_READ_ALL, text, sizeof(text)) < 0 ? errno : 0;
}

static int64_t open_perf_event(long unused)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), PERF_COUNT_SW_CPU_CLOCK };
	__autoclose int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	return fd < 0 ? errno : 0;
}

#define REFUSED(path)	{ path, is_allowed, open_file, (long)path }

static const struct clock_source sources[] = {
	{ "/proc/PID/stat", has_fine_steps, cpu_time_in, (long)"self" },
	{ "a thread's stat", has_fine_steps, cpu_time_in, (long)"thread-self" },
	{ "a process's start", has_fine_steps, start_of_a_child, false },
	{ "a thread's start", has_fine_steps, start_of_a_child, true },
	{ "a CPU's times", has_fine_steps, time_of_a_cpu },
	{ "the count of interrupts", rises, count_in_stat, (long)"\nintr " },
	{ "the count of soft interrupts", is_not_zero, count_in_stat, (long)"\nsoftirq " },
	{ "cpu.stat's total", has_fine_steps, cgroup_usage, (long)"usage_usec " },
	{ "cpu.stat's system time", has_fine_steps, cgroup_usage, (long)"system_usec " },
	{ "a timerfd's fdinfo", is_not_zero, timerfd_info },
	{ "a file's time", has_fine_steps, file_time },
	{ "a file's time in sysfs", listing_attributes_stamps_finely },
	{ "a message queue's time", has_host_date, queue_time },
	{ "a semaphore's time", has_host_date, semaphore_time },
	{ "a shared segment's time", has_host_date, segment_time },
	{ "syslog", is_allowed, read_log },
	{ "perf", is_allowed, open_perf_event },
	REFUSED("/proc/self/sched"),
	REFUSED("/proc/self/schedstat"),
	REFUSED("/proc/thread-self/schedstat"),
	REFUSED("/proc/self/mountstats"),
	REFUSED("/proc/schedstat"),
	REFUSED("/proc/timer_list"),
	REFUSED("/proc/interrupts"),
	REFUSED("/proc/softirqs"),
	REFUSED("/proc/diskstats"),
	REFUSED("/proc/pressure/cpu"),
	REFUSED("/proc/sysvipc/shm"),
	REFUSED("/proc/driver/rtc"),
	REFUSED("/proc/kmsg"),
	REFUSED("/sys/class/rtc/rtc0/since_epoch"),
	REFUSED("/sys/class/rtc/rtc0/time"),
	REFUSED("/sys/class/rtc/rtc0/date"),
	REFUSED("/sys/class/net/lo/power/runtime_active_time"),
	REFUSED("/sys/block/vda/stat"),
	REFUSED("/sys/kernel/irq/0/per_cpu_count"),
	REFUSED("/sys/fs/cgroup/cpu.pressure"),
	REFUSED("/sys/kernel/debug/sched/debug"),
	REFUSED("/sys/kernel/tracing/per_cpu/cpu0/stats"),
	REFUSED("/mnt/rtc0"),
	REFUSED("/mnt/kmsg"),
};

INSIDE(sources_are)
{
	/* Names like theirs stay readable. */
	REQUIRE(!open_file((long)"/proc/sys/kernel/sched_rt_period_us"));
	REQUIRE(!open_file((long)"/proc/self/status") && !open_file((long)"/proc/pressure"));
	REQUIRE(!open_file((long)"/sys/fs/cgroup/cgroup.stat"));
	/* Until then, a file's time is the sandbox's birth. */
	usleep(2 * SOURCE_TICK / USEC);
	return clock_sources_check(sources, ARRAY_SIZE(sources), arg);
}

static void mount_kernel_files(void)
{
	REQUIRE(!mount("none", "/sys/kernel/debug", "debugfs", 0, NULL) || errno == EBUSY);
	REQUIRE(!mount("none", "/sys/kernel/tracing", "tracefs", 0, NULL) || errno == EBUSY);
	REQUIRE(!mount("none", "/mnt", "devtmpfs", 0, NULL));
}

/* As a privileged container has them, and the same for the test itself. */
static void show_kernel_files(const struct box *box)
{
	pid_t child = fork();

	if (!child) {
		REQUIRE(!setns(syscall(SYS_pidfd_open, box->keeper, 0), CLONE_NEWNS | CLONE_NEWNET));
		REQUIRE(!mount("none", "/sys", "sysfs", 0, NULL));
		REQUIRE(!mount("none", "/sys/fs/cgroup", "cgroup2", 0, "nsdelegate"));
		mount_kernel_files();
		_exit(0);
	}
	REQUIRE(!box_wait(child));
	REQUIRE(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	REQUIRE(!mount("none", "/dev/shm", "tmpfs", 0, NULL));
	mount_kernel_files();
}

TEST_F_TIMEOUT(proc, sources, CLOCK_PATIENCE)
{
	struct box *box = &self->box;

	ASSERT_EQ(0, box_prepare(box));
	show_kernel_files(box);
	box->config.clock_resolution = SOURCE_TICK;
	box->config.has_clock_start = true;
	box->config.clock_start = SOURCE_DATE;
	ASSERT_EQ(0, box_register(box));

	EXPECT_EQ(0, box_wait(box_call(NULL, "sources_are", "open")));
	EXPECT_EQ(0, box_wait(box_call(box, "sources_are", "closed")));

	/* A program that was started within the hour, by a clock that is not the host's. */
	EXPECT_EQ(0, box_sh(box, "set -e; [ $(ps -o etimes= -p $$) -lt 3600 ];"
			    "ps -o lstart= -p $$ | grep -q ' 200[01]$';"
			    "top -b -n 1 -p $$ | grep -q '^%%Cpu'"));
}

/* Linux 6.1 does not show the polling thread's time.  Exits with 10, plus 1 if it reads 0. */
INSIDE(polling_time)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 100000 };
	int ring = syscall(SYS_io_uring_setup, 1, &params);
	const char *text;

	REQUIRE(ring >= 0);
	while (now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID) < 50 * MSEC) {
		REQUIRE(!syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0));
		usleep(10000);
	}
	/* The file is empty while the thread holds the ring's lock. */
	REQUIRE(EVENTUALLY(strstr(text = text_of("/proc/self/fdinfo/%d", ring), "SqThread:")));
	if (!strstr(text, "SqTotalTime:"))
		return 0;
	return 10 + !number_after(text, "SqTotalTime:");
}

/* Exits with 10, plus 1 if a new file's time always is the clock's, less the lag in @arg. */
INSIDE(file_times_follow)
{
	char *path;
	int64_t lag = strtoll(arg, &path, 10);
	bool follow = true;

	usleep(2 * lag / USEC);
	for (int i = 0; i < 50; i++) {
		int64_t before = now(CLOCK_REALTIME), time = touch(path);
		int64_t after = now(CLOCK_REALTIME);

		follow &= time >= before - lag && time <= after - lag && !(time % MSEC);
	}
	return 10 + follow;
}

TEST_F_TIMEOUT(proc, with_ticks_shorter_than_a_jiffy, CLOCK_PATIENCE)
{
	struct box *box = &self->box;
	struct timespec jiffy;
	int outside;
	long lag;

	/* The host's own stamps lag by up to two jiffies, and must not look older. */
	ASSERT_EQ(0, clock_getres(CLOCK_REALTIME_COARSE, &jiffy));
	lag = 2 * MSEC + 2 * jiffy.tv_nsec;
	ASSERT_EQ(0, clock_box_start(box, MSEC, SOURCE_DATE));
	EXPECT_EQ(10, box_wait(box_call(NULL, "file_times_follow", "%ld%s/file", lag, box->share)));
	EXPECT_EQ(11, box_wait(box_call(box, "file_times_follow", "%ld/share/file", lag)));

	outside = clock_box_call(NULL, "polling_time");
	EXPECT_TRUE(outside == 0 || outside == 10);
	EXPECT_EQ(outside ? 11 : 0, clock_box_call(box, "polling_time"));
}

/* Exits with 10 plus the number of ABIs in which the uptime is past the clock's tick. */
INSIDE(uptime_runs_ahead)
{
	int ahead = 0;

	for (int abi = ABI_64; abi <= ABI_I386; abi++) {
		int64_t before, uptime;

		do {
			int *info = low_page();

			before = now(CLOCK_BOOTTIME) / SECOND;
			REQUIRE(!call_in(abi, SYS_sysinfo, I386_SYSINFO, (long)info, 0, 0));
			uptime = *info;
		} while (now(CLOCK_BOOTTIME) / SECOND != before);
		REQUIRE(uptime >= before);
		ahead += uptime > before;
	}
	return 10 + ahead;
}

INSIDE(changes_keep_their_order)
{
	int64_t last = 0;

	for (int i = 0; i < 100; i++) {
		int64_t time = touch(i % 2 ? "/share/input" : "/share/output");

		REQUIRE(time > last && time <= now(CLOCK_REALTIME));
		last = time;
	}
	return 0;
}

TEST_F_TIMEOUT(proc, with_ticks_of_a_second, CLOCK_PATIENCE)
{
	ASSERT_EQ(0, clock_box_start(&self->box, SECOND, HOST_TIME));
	EXPECT_EQ(13, clock_box_call(NULL, "uptime_runs_ahead"));
	EXPECT_EQ(10, clock_box_call(&self->box, "uptime_runs_ahead"));
	EXPECT_EQ(0, clock_box_call(&self->box, "changes_keep_their_order"));
}

TEST_HARNESS_MAIN
