// SPDX-License-Identifier: GPL-2.0
/* Devices, kernel settings and ioctls; and how changes are named and delivered. */
#include <fcntl.h>
#include <linux/fs.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "harness.h"

#include "events.h"
#include "route.h"

FIXTURE(files) {
	struct box box;
	struct record record;
};

FIXTURE_SETUP(files)
{
	route_open_host();
	ASSERT_EQ(0, record_start_box(&self->record, &self->box));
}

FIXTURE_TEARDOWN(files)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

/* These exit with the errno of their attempt. */
INSIDE(open_for_writing)
{
	return open(arg, O_WRONLY | O_NOCTTY) < 0 ? errno : 0;
}

INSIDE(open_for_reading)
{
	return open(arg, O_RDONLY | O_NONBLOCK) < 0 ? errno : 0;
}

INSIDE(chmod_0444)
{
	return chmod(arg, 0444) ? errno : 0;
}

INSIDE(freeze)
{
	int fd = open(arg, O_RDONLY);

	return ioctl(fd, FIFREEZE, 0) || ioctl(fd, FITHAW, 0) ? errno : 0;
}

INSIDE(type_into)
{
	return ioctl(atoi(arg), TIOCSTI, "x") ? errno : 0;
}

INSIDE(write_to)
{
	return write(atoi(arg), "x", 1) < 0 ? errno : 0;
}

TEST_F(files, devices_and_kernel_settings)
{
	static const struct {
		const char *path;
		int err;
	} cases[] = {
		{ "/dev/null", 0 },
		{ "/dev/zero", 0 },
		{ "/dev/full", 0 },
		{ "/dev/urandom", 0 },
		{ "/dev/ptmx", 0 },
		{ HOST "/dev/null", 0 },
		{ "/proc/self/comm", 0 },
		{ "/proc/self/oom_score_adj", 0 },
		{ HOST "/dev/kmsg", EROFS },
		{ HOST "/dev/ptmx", EROFS },
		{ HOST "/dev/console", EROFS },
		{ HOST "/dev/loop-control", EROFS },
		{ HOST "/sys/fs/cgroup/cgroup.procs", EROFS },
		{ HOST "/sys/kernel/rcu_expedited", EROFS },
		{ "/proc/sys/kernel/printk_ratelimit", EROFS },
		{ "/proc/1/oom_score_adj", EROFS },
	};
	unsigned int i;

	ASSERT_EQ(0, box_sh(NULL, "modprobe loop"));
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(0, box_wait(box_call(NULL, "open_for_writing", "%s", cases[i].path)))
			TH_LOG("%s", cases[i].path);
		EXPECT_EQ(cases[i].err,
			  box_wait(box_call(&self->box, "open_for_writing", "%s", cases[i].path)))
			TH_LOG("%s", cases[i].path);
	}
}

TEST_F(files, the_modes_in_proc_are_the_host_s)
{
	EXPECT_EQ(0, box_wait(box_call(NULL, "chmod_0444", "/proc/meminfo")));
	EXPECT_EQ(EROFS, box_wait(box_call(&self->box, "chmod_0444", "/proc/meminfo")));
}

TEST_F(files, a_crash_runs_nothing_on_the_host)
{
	const char *pattern = "/proc/sys/kernel/core_pattern", *dir = self->box.dir;

	/* With a limit on pipes, the kernel waits for the handler. */
	ASSERT_EQ(0, box_sh(NULL, "cat %s >%s/saved && echo '|/bin/dd of=%s/core' >%s && %s", pattern,
			    dir, dir, pattern, "echo 1 >/proc/sys/kernel/core_pipe_limit"));
	EXPECT_EQ(128 + SIGSEGV, box_sh(NULL, "kill -SEGV $$"));
	EXPECT_EQ(0, box_sh(NULL, "rm %s/core", dir));
	EXPECT_EQ(128 + SIGSEGV, box_sh(&self->box, "kill -SEGV $$"));
	EXPECT_EQ(0, box_sh(NULL, "test ! -e %s/core", dir));
	EXPECT_EQ(0, box_sh(NULL, "cat %s/saved >%s && echo 0 >/proc/sys/kernel/core_pipe_limit", dir,
			    pattern));
}

TEST_F(files, a_disk_stays_shut_under_any_name)
{
	struct stat st;
	char node[64];

	ASSERT_EQ(0, stat(self->box.dir, &st));
	snprintf(node, sizeof(node), "/proc/%d/root/dev/disk", self->box.keeper);
	ASSERT_EQ(0, mknod(node, S_IFBLK | 0600, st.st_dev));
	EXPECT_EQ(0, box_wait(box_call(NULL, "open_for_writing", "%s", node)));
	EXPECT_EQ(EROFS, box_wait(box_call(&self->box, "open_for_writing", "/dev/disk")));
}

TEST_F(files, the_disk_under_a_share_cannot_be_frozen)
{
	struct box *box = &self->box;

	EXPECT_EQ(0, box_wait(box_call(NULL, "freeze", "%s", box->share)));
	EXPECT_EQ(EROFS, box_wait(box_call(box, "freeze", "/share")));
	EXPECT_EQ(EROFS, box_wait(box_call(box, "freeze", HOST "%s", box->dir)));
}

TEST_F(files, inherited_channels_work)
{
	int ends[2], pair[2], master, slave;
	char fifo[PATH_MAX];

	snprintf(fifo, sizeof(fifo), "%s/fifo", self->box.dir);
	ASSERT_EQ(0, mkfifo(fifo, 0600));
	ASSERT_EQ(0, pipe(ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	ASSERT_EQ(0, openpty(&master, &slave, NULL, NULL, NULL));

	EXPECT_EQ(0, box_wait(box_call(&self->box, "write_to", "%d", ends[1])));
	EXPECT_EQ(0, box_wait(box_call(&self->box, "write_to", "%d", pair[1])));
	EXPECT_EQ(0, box_wait(box_call(&self->box, "write_to", "%d", slave)));
	EXPECT_EQ(0, box_wait(box_call(&self->box, "write_to", "%d", open(fifo, O_RDWR))));
	EXPECT_EQ(EROFS, box_wait(box_call(&self->box, "open_for_writing", HOST "%s", fifo)));

	EXPECT_EQ(0, box_wait(box_call(NULL, "open_for_reading", HOST "%s", fifo)));
	EXPECT_EQ(EROFS, box_wait(box_call(&self->box, "open_for_reading", HOST "%s", fifo)));

	EXPECT_EQ(0, box_wait(box_call(NULL, "type_into", "%d", slave)));
	EXPECT_EQ(EROFS, box_wait(box_call(&self->box, "type_into", "%d", slave)));
}

TEST_F(files, reading_leaves_a_host_file_s_access_time)
{
	const char *dir = self->box.dir;

	ASSERT_EQ(0, box_sh(NULL, "cd %s && echo x >file && touch -d @1000 file", dir));
	EXPECT_EQ(0, box_sh(&self->box, "read x <" HOST "%s/file", dir));
	EXPECT_EQ(0, box_sh(NULL, "test $(stat -c %%X %s/file) = 1000", dir));
	EXPECT_EQ(0, box_sh(NULL, "cd %s && read x <file && test $(stat -c %%X file) != 1000", dir));
}

TEST_F(files, a_share_ends_at_its_root)
{
	EXPECT_NE(0, box_sh(&self->box, "exec 2>&-; echo >" HOST "%s/../new", self->box.share));
	EXPECT_EQ(0, box_sh(&self->box, "echo >/share/../new"));
	EXPECT_EQ(0, box_sh(NULL, "cd %s && test ! -e new && test -e upper/new", self->box.dir));
}

TEST_F(files, one_sandbox_cannot_write_to_another)
{
	struct box *box = &self->box, other;
	char path[64];
	int root;

	ASSERT_EQ(0, box_start(&other));
	snprintf(path, sizeof(path), "/proc/%d/root", other.keeper);
	root = open(path, O_PATH);
	EXPECT_EQ(0, box_sh(&other, "echo >/new && echo >/run/new"));
	EXPECT_EQ(EROFS, box_wait(box_call(box, "open_for_writing", "/proc/self/fd/%d/new", root)));
	EXPECT_EQ(EROFS, box_wait(box_call(box, "open_for_writing", "/proc/self/fd/%d/run/new", root)));
	EXPECT_EQ(EROFS, box_wait(box_call(box, "open_for_writing", HOST "%s/new", other.upper)));
	EXPECT_EQ(0, box_destroy(&other));
}

TEST_F(files, a_path_is_reported_once)
{
	ASSERT_EQ(0, box_sh(&self->box, "echo >/a; echo >>/a; chmod 600 /a; rm /a; echo >/a"));
	ASSERT_EQ(0, record_drain(&self->record));
	ASSERT_EQ(1, record_count(&self->record, PBOX_EVENT_FILE, NULL));
	EXPECT_EQ(1, record_count(&self->record, PBOX_EVENT_FILE, "/a"));
	EXPECT_EQ(1, box_counter(&self->box, PBOX_COUNTER_FILES_REDIRECTED));
}

TEST_F(files, what_changes_nothing_is_not_reported)
{
	EXPECT_EQ(0, box_sh(&self->box, "exec 2>&-; ! rmdir /usr && ! mkdir /etc && read x </etc/passwd"));
	ASSERT_EQ(0, record_drain(&self->record));
	EXPECT_EQ(0, record_count(&self->record, PBOX_EVENT_FILE, NULL));
}

TEST_F(files, a_link_does_not_hide_a_change)
{
	ASSERT_EQ(0, box_sh(NULL, "echo >%s/a", self->box.share));
	ASSERT_EQ(0, box_sh(&self->box, "cd /share && ln a b && echo x >>b && rm b"));
	ASSERT_EQ(0, record_drain(&self->record));
	EXPECT_EQ(1, record_count(&self->record, PBOX_EVENT_FILE, "/share/a"));
}

INSIDE(use_nameless_file)
{
	int fd = open("/share", O_TMPFILE | O_RDWR, 0600);

	return fd < 0 || fchmod(fd, 0644) || ftruncate(fd, 1);
}

TEST_F(files, a_file_with_no_name_is_no_change)
{
	ASSERT_EQ(0, box_wait(box_call(&self->box, "use_nameless_file", "-")));
	ASSERT_EQ(0, record_drain(&self->record));
	EXPECT_EQ(0, record_count(&self->record, PBOX_EVENT_FILE, NULL));
}

INSIDE(odd_names)
{
	REQUIRE(!chmod("/", 0755) && !chmod("/share", 0755));
	REQUIRE(!chroot("/etc") && !mkdir("/a\n\033[2J\377", 0755));
	return 0;
}

TEST_F(files, a_path_is_named_as_the_sandbox_sees_it)
{
	ASSERT_EQ(0, box_wait(box_call(&self->box, "odd_names", "-")));
	ASSERT_EQ(0, record_drain(&self->record));
	EXPECT_EQ(1, record_count(&self->record, PBOX_EVENT_FILE, "/"));
	EXPECT_EQ(1, record_count(&self->record, PBOX_EVENT_FILE, "/share"));
	EXPECT_EQ(1, record_count(&self->record, PBOX_EVENT_FILE, "/etc/a\n\033[2J\377"));
}

/* The module names a short path in a smaller buffer. */
static char *path_of_length(const char *folder, int length)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%0*d", folder, length - (int)strlen(folder) - 1, 0);
	return path;
}

#define SHORTEST	176
#define LONGEST		208

INSIDE(make_each_length)
{
	for (int length = SHORTEST; length <= LONGEST; length++)
		REQUIRE(!mkdir(path_of_length("/etc", length), 0755) &&
			!mkdir(path_of_length("/share", length), 0755));
	return 0;
}

TEST_F(files, a_path_of_any_length_is_reported_whole)
{
	ASSERT_EQ(0, box_wait(box_call(&self->box, "make_each_length", "-")));
	ASSERT_EQ(0, record_drain(&self->record));
	for (int length = SHORTEST; length <= LONGEST; length++) {
		EXPECT_EQ(1, record_count(&self->record, PBOX_EVENT_FILE,
					  path_of_length("/etc", length)));
		EXPECT_EQ(1, record_count(&self->record, PBOX_EVENT_FILE,
					  path_of_length("/share", length)));
	}
}

#define DEPTH	20

INSIDE(dig)
{
	char name[NAME_MAX + 1] = "";
	int i;

	memset(name, 'x', NAME_MAX);
	REQUIRE(!chdir("/share"));
	for (i = 0; i < DEPTH; i++)
		REQUIRE(!mkdir(name, 0755) && !chdir(name));
	for (i = 0; i < DEPTH; i++)
		REQUIRE(!chdir("..") && !rmdir(name));
	return 0;
}

TEST_F(files, a_path_that_is_too_long_is_reported_as_such)
{
	const struct seen *seen;

	ASSERT_EQ(0, box_wait(box_call(&self->box, "dig", "-")));
	ASSERT_EQ(0, record_drain(&self->record));
	seen = record_find(&self->record, PBOX_EVENT_FILE, "/share");
	ASSERT_NE(NULL, seen);
	EXPECT_TRUE(seen->truncated);
	EXPECT_EQ(PATH_MAX / (NAME_MAX + 1), record_count(&self->record, PBOX_EVENT_FILE, NULL));
}

#define MANY	400

INSIDE(make_many)
{
	char name[32];
	int i;

	for (i = 0; i < MANY; i++) {
		snprintf(name, sizeof(name), "/%d", i);
		REQUIRE(i % 2 ? !mkdir(name, 0755) : !close(creat(name, 0644)));
	}
	return 0;
}

static bool is_throttled(pid_t pid)
{
	return !box_sh(NULL, "grep -q pbox_event_throttle /proc/%d/stack", pid);
}

static void set_buffer(const struct pb_client *client, int size)
{
	REQUIRE(!setsockopt(pb_client_fd(client), SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)));
}

TEST_F(files, a_slow_owner_loses_nothing)
{
	struct record *record = &self->record;
	pid_t pid;

	set_buffer(self->box.client, 16384);
	pid = box_call(&self->box, "make_many", "-");
	ASSERT_TRUE(EVENTUALLY(is_throttled(pid)));

	EXPECT_TRUE(EVENTUALLY(record_drain(record) ||
			       record_count(record, PBOX_EVENT_FILE, NULL) == MANY));
	EXPECT_EQ(MANY, record_count(record, PBOX_EVENT_FILE, NULL));
	EXPECT_EQ(0, box_wait(pid));
	EXPECT_EQ(0, box_counter(&self->box, PBOX_COUNTER_EVENTS_LOST));
}

TEST_F(files, a_task_that_waits_for_its_owner_can_be_killed)
{
	pid_t pid;

	set_buffer(self->box.client, 16384);
	pid = box_call(&self->box, "make_many", "-");
	ASSERT_TRUE(EVENTUALLY(is_throttled(pid)));
	kill(pid, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, box_wait(pid));
}

TEST_F(files, a_slow_listener_is_told_and_delays_nobody)
{
	struct pb_client *client;
	struct record listener;
	struct pb_error err;

	ASSERT_EQ(0, pb_client_open(&client, &err));
	record_start(&listener, client);
	ASSERT_EQ(0, pb_listen(client, NULL, PBOX_EVENT_BIT(PBOX_EVENT_FILE), &err));
	set_buffer(client, 16384);

	EXPECT_EQ(0, box_wait(box_call(&self->box, "make_many", "-")));
	EXPECT_EQ(-ENOBUFS, record_drain(&listener));
	EXPECT_EQ(0, record_drain(&listener));
	EXPECT_EQ(0, record_count(&listener, PBOX_EVENT_EXEC, NULL));
	EXPECT_EQ(1, record_count(&listener, PBOX_EVENT_FILE, "/0"));
	EXPECT_EQ(0, box_counter(&self->box, PBOX_COUNTER_EVENTS_LOST));
	pb_client_close(client);
}

/* Two events with no chance to wait between them, each larger than the buffer. */
INSIDE(rename_long_names)
{
	char name[NAME_MAX + 1] = "", byte;
	int i;

	memset(name, 'x', NAME_MAX);
	for (i = 0; i < 12; i++)
		REQUIRE(!mkdir(name, 0755) && !chdir(name));
	REQUIRE(!mkdir("old", 0755) && !chdir("old") && !mkdir("a", 0755));
	REQUIRE(!rename("../old", "../new") && !mkdir("/ready", 0755));
	REQUIRE(read(atoi(arg), &byte, 1) == 1);
	return rename("a", "b");
}

TEST_F(files, an_event_that_the_owner_misses_is_counted)
{
	struct record *record = &self->record;
	int go[2];
	pid_t pid;

	ASSERT_EQ(0, pipe(go) || chdir("/"));
	pid = box_call(&self->box, "rename_long_names", "%d", go[0]);
	ASSERT_TRUE(EVENTUALLY(!record_drain(record) &&
			       record_find(record, PBOX_EVENT_FILE, "/ready")));

	set_buffer(self->box.client, 0);
	ASSERT_EQ(1, write(go[1], "", 1));
	EXPECT_EQ(0, box_wait(pid));
	EXPECT_EQ(-ENOBUFS, record_drain(record));
	EXPECT_EQ(0, record_drain(record));
	set_buffer(self->box.client, 65536);
	EXPECT_EQ(1, box_counter(&self->box, PBOX_COUNTER_EVENTS_LOST));
}

TEST_HARNESS_MAIN
