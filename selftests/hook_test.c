// SPDX-License-Identifier: GPL-2.0
/* What makes hooks cheap changes no answer: a CPU's note of its task, shortcuts and batches. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "harness.h"

#include "clock_box.h"
#include "events.h"

#define ASKED	(-1)

FIXTURE(hook) {
	struct box box, role, other;
	int host_file, target;
	pid_t spinner;
	atomic_int *answer;
};

FIXTURE_SETUP(hook)
{
	self->host_file = open("/scratch", O_TMPFILE | O_RDWR, 0600);
	if (self->host_file < 0)
		self->host_file = open("/var/tmp", O_TMPFILE | O_RDWR, 0600);
	ASSERT_EQ(1, write(self->host_file, "x", 1));
	self->target = self->host_file;
	self->answer = mmap(NULL, sizeof(*self->answer), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, self->answer);
}

FIXTURE_TEARDOWN(hook)
{
	if (self->spinner) {
		kill(self->spinner, SIGKILL);
		box_wait(self->spinner);
	}
	EXPECT_EQ(0, box_destroy(&self->other));
	EXPECT_EQ(0, box_destroy(&self->role));
	EXPECT_EQ(0, box_destroy(&self->box));
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	REQUIRE(!sched_setaffinity(0, sizeof(set), &set));
}

/* It keeps a CPU to itself, so no switch of tasks tells the module that anything has changed. */
static void start_spinner(FIXTURE_DATA(hook) * self)
{
	pin(0);
	self->spinner = fork();
	REQUIRE(self->spinner >= 0);
	if (self->spinner)
		return;
	pin(1);
	REQUIRE(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (;;) {
		if (*self->answer == ASKED)
			*self->answer = pwrite(self->target, "x", 1, 0) < 0 ? errno : 0;
		asm volatile("pause");
	}
}

static int spinner_writes(FIXTURE_DATA(hook) * self)
{
	*self->answer = ASKED;
	REQUIRE(EVENTUALLY(*self->answer != ASKED));
	return *self->answer;
}

static void move(pid_t pid, const char *cgroup)
{
	__autoclose int dir = open(cgroup, O_PATH), fd = openat(dir, "cgroup.procs", O_WRONLY);

	REQUIRE(dprintf(fd, "%d", pid) > 0);
}

TEST_F(hook, a_running_task_is_moved_in_and_out)
{
	ASSERT_EQ(0, box_start(&self->box));
	start_spinner(self);
	for (int round = 0; round < 3; round++) {
		EXPECT_EQ(0, spinner_writes(self));
		move(self->spinner, self->box.cgroup);
		EXPECT_EQ(EROFS, spinner_writes(self));
		move(self->spinner, "/sys/fs/cgroup");
	}
}

TEST_F(hook, a_running_task_is_moved_away_from_its_overlay)
{
	char path[64];

	ASSERT_EQ(0, box_start(&self->box));
	ASSERT_EQ(0, box_start(&self->other));
	snprintf(path, sizeof(path), "/proc/%d/root/var/tmp/own", self->box.keeper);
	self->target = open(path, O_CREAT | O_RDWR, 0600);
	start_spinner(self);
	for (int round = 0; round < 3; round++) {
		move(self->spinner, self->box.cgroup);
		/* The first finds the sandbox, the next its overlay, and the last knows both. */
		for (int i = 0; i < 3; i++)
			EXPECT_EQ(0, spinner_writes(self));
		move(self->spinner, self->other.cgroup);
		for (int i = 0; i < 3; i++)
			EXPECT_EQ(EROFS, spinner_writes(self));
	}
	close(self->target);
}

TEST_F(hook, a_running_task_s_cgroup_becomes_a_sandbox)
{
	ASSERT_EQ(0, box_prepare(&self->box));
	start_spinner(self);
	move(self->spinner, self->box.cgroup);
	EXPECT_EQ(0, spinner_writes(self));
	ASSERT_EQ(0, box_register(&self->box));
	EXPECT_EQ(EROFS, spinner_writes(self));
}

TEST_F(hook, a_running_task_s_role_starts)
{
	struct box *box = &self->box;
	struct pb_role_config config;

	ASSERT_EQ(0, box_start(box));
	ASSERT_EQ(0, box_prepare_role(&self->role, box));
	config = box_role_config(&self->role);
	ASSERT_EQ(0, pb_role_reserve(box->client, box->name, config.id, self->role.config.cgroup_fd,
				     &box->err));
	start_spinner(self);
	move(self->spinner, self->role.cgroup);
	EXPECT_EQ(0, spinner_writes(self));
	ASSERT_EQ(0, pb_role_start(box->client, box->name, &config, &box->err));
	EXPECT_EQ(EROFS, spinner_writes(self));
}

enum { WROTE = 2, TOUCHED = 4, STAMPED_OFF_TICK = 8, OPENED = 16, SENT = 32 };

#define ODD_TICK	(1001 * USEC)

/* It is connected to itself. */
static int loopback_socket(void)
{
	struct sockaddr_in self = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t len = sizeof(self);

	REQUIRE(!bind(fd, &self, len) && !getsockname(fd, &self, &len) && !connect(fd, &self, len));
	return fd;
}

/* A file of its own comes first, so that an answer for that could be taken for the host's. */
INSIDE(use_shortcuts)
{
	int own = open("/var/tmp/own", O_RDWR | O_CREAT, 0600), found = 0, host, host_socket;
	int64_t first = 0;
	struct stat st;
	char byte, again[64];

	REQUIRE(sscanf(arg, "%d %d", &host, &host_socket) == 2 && !unlink("/var/tmp/own"));
	for (int i = 0; i < 3; i++) {
		usleep(10000);
		REQUIRE(write(own, "x", 1) == 1 && !fstat(own, &st));
		first = first ?: to_ns(st.st_mtim);
		if ((to_ns(st.st_mtim) - first) % ODD_TICK)
			found |= STAMPED_OFF_TICK;
	}
	REQUIRE(to_ns(st.st_mtim) > first && pread(own, &byte, 1, 0) == 1);

	REQUIRE(pread(host, &byte, 1, 0) == 1 && !fstat(host, &st));
	if (st.st_atime)
		found |= TOUCHED;
	if (pwrite(host, "x", 1, 0) == 1)
		found |= WROTE;

	snprintf(again, sizeof(again), "/proc/self/fd/%d", host);
	REQUIRE(open(again, O_RDONLY) >= 0);
	if (open(again, O_WRONLY) >= 0)
		found |= OPENED;
	REQUIRE(send(loopback_socket(), "x", 1, 0) == 1);
	if (send(host_socket, "x", 1, 0) == 1)
		found |= SENT;
	return found;
}

/* module_test.sh runs this under a tracer, and with the shortcuts off. */
TEST_F(hook, shortcuts_answer_as_their_checks_do)
{
	static const struct timespec never[2];
	__autoclose int host_socket = loopback_socket();
	uint64_t changed;
	char handed[32];

	snprintf(handed, sizeof(handed), "%d %d", self->host_file, host_socket);
	ASSERT_EQ(0, clock_box_start(&self->box, ODD_TICK, HOST_TIME));
	ASSERT_EQ(0, futimens(self->host_file, never));
	EXPECT_EQ(0, box_wait(box_call(&self->box, "use_shortcuts", "%s", handed)));
	EXPECT_EQ(WROTE | TOUCHED | STAMPED_OFF_TICK | OPENED | SENT,
		  box_wait(box_call(NULL, "use_shortcuts", "%s", handed)));

	/* Only the wrapper of an open tells of this. */
	changed = box_counter(&self->box, PBOX_COUNTER_FILES_REDIRECTED);
	EXPECT_EQ(0, box_sh(&self->box, ": >>/etc/passwd"));
	EXPECT_EQ(changed + 1, box_counter(&self->box, PBOX_COUNTER_FILES_REDIRECTED));
}

/* Unlike poll(), epoll learns of an event only by the wake-up. */
TEST_F(hook, a_lone_event_wakes_the_owner)
{
	struct epoll_event ready = { .events = EPOLLIN };
	__autoclose int poller = epoll_create1(EPOLL_CLOEXEC);
	struct record record;

	ASSERT_EQ(0, record_start_box(&record, &self->box));
	ASSERT_EQ(0, epoll_ctl(poller, EPOLL_CTL_ADD, pb_client_fd(self->box.client), &ready));
	for (unsigned int round = 1; round <= 2; round++) {
		ASSERT_EQ(0, epoll_wait(poller, &ready, 1, 0));
		ASSERT_EQ(0, box_wait(box_spawn(&self->box, (const char *const []){ "true", NULL })));
		EXPECT_EQ(1, epoll_wait(poller, &ready, 1, BOX_PATIENCE_MS));
		ASSERT_EQ(0, record_drain(&record));
		EXPECT_EQ(round, record_count(&record, PBOX_EVENT_EXEC, NULL));
	}
}

TEST_HARNESS_MAIN
