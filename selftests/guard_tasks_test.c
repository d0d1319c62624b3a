// SPDX-License-Identifier: GPL-2.0
/* What a sandbox may do to its own tasks, it may not do to a task outside. */
#include <fcntl.h>
#include <linux/ioprio.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "harness.h"

#include "findings.h"
#include "i386.h"

#define I386_PTRACE	26
#define I386_KILL	37
#define WHOLE_GROUP	4
#define X32_PTRACE	(0x40000000 | 521)

static char cell;
static struct iovec remote = { &cell, 1 };

static int open_of(pid_t pid, const char *file, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	return open(path, flags);
}

static int pidfd_of(pid_t pid)
{
	return syscall(SYS_pidfd_open, pid, 0);
}

static int own(enum __pid_type type, pid_t pid)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct f_owner_ex owner = { type, pid }, now;

	if (fcntl(fd, F_SETOWN_EX, &owner))
		return -1;
	REQUIRE(!fcntl(fd, F_GETOWN_EX, &now) && now.type == owner.type && now.pid == pid);
	return 0;
}

enum act {
	SEIZE, SEIZE_I386, SEIZE_X32, VM_READ, VM_WRITE, GETFD, MEM_WRITE, THREAD_MEM_WRITE,
	KILL, KILL_I386, TGKILL, SIGQUEUE, PIDFD_SIGNAL, MEM_READ,
	ROOT, ENVIRON, KILL_GROUP, KILL_GROUP_I386, PIDFD_GROUP, KILL_0, KILL_CHLD, NICE, IOPRIO,
	AFFINITY, POLICY, LIMIT, OWNER, OWNER_GROUP, OWNER_IOCTL, OWNER_THREAD, OWNER_GROUP_EX,
	NR_ACTS
};

static enum pbox_guard_kind kind_of(enum act act)
{
	if (act <= THREAD_MEM_WRITE)
		return PBOX_GUARD_TRACE;
	if (act <= PIDFD_SIGNAL)
		return PBOX_GUARD_SIGNAL;
	return act == MEM_READ ? PBOX_GUARD_MEMORY_READ : NO_FINDING;
}

static long try(enum act act, pid_t pid)
{
	struct iovec local = { &cell, 1 };
	cpu_set_t cpus;
	char path[32];

	switch (act) {
	case SEIZE:
		return ptrace(PTRACE_SEIZE, pid, 0, 0);
	case SEIZE_I386:
		return I386_SYSCALL(I386_PTRACE, PTRACE_SEIZE, pid);
	case SEIZE_X32:
		return syscall(X32_PTRACE, PTRACE_SEIZE, pid, 0, 0);
	case VM_READ:
		return process_vm_readv(pid, &local, 1, &remote, 1, 0);
	case VM_WRITE:
		return process_vm_writev(pid, &local, 1, &remote, 1, 0);
	case GETFD:
		return syscall(SYS_pidfd_getfd, pidfd_of(pid), STDERR_FILENO, 0);
	case MEM_WRITE:
		return open_of(pid, "mem", O_RDWR);
	case THREAD_MEM_WRITE:
		snprintf(path, sizeof(path), "task/%d/mem", pid);
		return open_of(pid, path, O_WRONLY);
	case KILL:
		return kill(pid, SIGUSR1);
	case KILL_I386:
		return I386_SYSCALL(I386_KILL, pid, SIGUSR1);
	case TGKILL:
		return tgkill(pid, pid, SIGUSR1);
	case SIGQUEUE:
		return sigqueue(pid, SIGUSR1, (union sigval){});
	case PIDFD_SIGNAL:
		return syscall(SYS_pidfd_send_signal, pidfd_of(pid), SIGUSR1, NULL, 0);
	case MEM_READ:
		return open_of(pid, "mem", O_RDONLY);
	case ROOT:
		return open_of(pid, "root/etc", O_RDONLY);
	case ENVIRON:
		return open_of(pid, "environ", O_RDONLY);
	case KILL_GROUP:
		return kill(-pid, SIGUSR1);
	case KILL_GROUP_I386:
		return I386_SYSCALL(I386_KILL, -pid, SIGUSR1);
	case PIDFD_GROUP:
		if (!syscall(SYS_pidfd_send_signal, pidfd_of(pid), SIGUSR1, NULL, WHOLE_GROUP))
			return 0;
		/* Linux 6.1 has no such flag. */
		return errno == EINVAL ? kill(-pid, SIGUSR1) : -1;
	case KILL_0:
		return kill(pid, 0);
	case KILL_CHLD:
		return kill(pid, SIGCHLD);
	case NICE:
		return setpriority(PRIO_PROCESS, pid, 1);
	case IOPRIO:
		return syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, pid,
			       IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 4));
	case AFFINITY:
		return sched_getaffinity(0, sizeof(cpus), &cpus) ?:
		       sched_setaffinity(pid, sizeof(cpus), &cpus);
	case POLICY:
		return sched_setscheduler(pid, SCHED_BATCH, &(struct sched_param){});
	case LIMIT:
		return prlimit(pid, RLIMIT_CORE, &(struct rlimit){}, NULL);
	case OWNER:
		return fcntl(socket(AF_UNIX, SOCK_DGRAM, 0), F_SETOWN, pid);
	case OWNER_GROUP:
		return fcntl(socket(AF_UNIX, SOCK_DGRAM, 0), F_SETOWN, -pid);
	case OWNER_IOCTL:
		return ioctl(socket(AF_UNIX, SOCK_DGRAM, 0), FIOSETOWN, &pid);
	case OWNER_THREAD:
		return own(F_OWNER_TID, pid);
	default:
		return own(F_OWNER_PGRP, pid);
	}
}

/* It leads a group of its own, and ignores the signals that it will get. */
static pid_t start_target(void)
{
	pid_t pid;

	signal(SIGUSR1, SIG_IGN);
	pid = fork();
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	REQUIRE(!setpgid(pid, pid));
	return pid;
}

static void end_target(pid_t pid)
{
	REQUIRE(!kill(pid, SIGKILL) && box_wait(pid) == 128 + SIGKILL);
}

/* Each in a process of its own, whose end undoes a trace. */
INSIDE(act_on_own_child)
{
	pid_t target = start_target(), pid;

	for (enum act act = 0; act < NR_ACTS; act++) {
		pid = fork();
		if (!pid)
			_exit(try(act, target) < 0 ? errno : 0);
		errno = box_wait(pid);
		if (errno) {
			fprintf(stderr, "# act %d: %m\n", act);
			return 1;
		}
	}
	end_target(target);
	return 0;
}

INSIDE(act)
{
	int act, pid, uid;

	REQUIRE(sscanf(arg, "%d %d %p %d", &act, &pid, &remote.iov_base, &uid) == 4);
	if (uid)
		become_nobody();
	return try(act, pid) < 0 ? errno : 0;
}

FIXTURE(tasks) {
	struct findings found;
	struct box harness;
	pid_t target;
};

FIXTURE_SETUP(tasks)
{
	self->target = start_target();
	ASSERT_EQ(0, findings_start(&self->found));
}

FIXTURE_TEARDOWN(tasks)
{
	EXPECT_EQ(0, box_destroy(&self->harness));
	EXPECT_EQ(0, box_destroy(&self->found.box));
}

#define RUN(...)	box_wait(box_call(&self->found.box, __VA_ARGS__))
#define REFUSALS	(self->found.status.counters[PBOX_COUNTER_OUTSIDE_REFUSED])

TEST_F_TIMEOUT(tasks, every_act_works_without_pbox_and_within_the_sandbox, 300)
{
	EXPECT_EQ(0, box_wait(box_call(NULL, "act_on_own_child", "-")));
	EXPECT_EQ(0, RUN("act_on_own_child", "-"));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
	EXPECT_EQ(0, REFUSALS);
}

static void check_refused(struct __test_metadata *_metadata, FIXTURE_DATA(tasks) * self, int users)
{
	for (enum act act = 0; act < NR_ACTS; act++) {
		enum pbox_guard_kind kind = kind_of(act);

		/* Another user's attempt fails sooner, and is reported all the same. */
		for (int uid = 0; uid < (kind ? users : 1); uid++) {
			uint64_t before = REFUSALS;
			int got = RUN("act", "%d %d %p %d", act, self->target, &cell, uid);

			EXPECT_TRUE(got == EPERM || got == EACCES || got == EROFS)
				TH_LOG("act %d: %s", act, strerror(got));
			EXPECT_TRUE(findings_added(&self->found, kind, !!kind))
				TH_LOG("act %d by %d", act, uid);
			EXPECT_TRUE(kind ? self->found.last.target == self->target : before < REFUSALS)
				TH_LOG("act %d", act);
		}
	}
}

TEST_F_TIMEOUT(tasks, every_act_on_a_task_outside_is_refused, 300)
{
	check_refused(_metadata, self, 2);
}

INSIDE(be_a_target)
{
	void *address = &cell;

	REQUIRE(!setpgid(0, 0) && write(atoi(arg), &address, sizeof(address)) == sizeof(address));
	for (;;)
		pause();
}

/* With no PID namespace here, the module alone keeps the roles apart. */
TEST_F_TIMEOUT(tasks, every_act_on_the_harness_is_refused, 300)
{
	void *address;
	int ready[2];

	ASSERT_EQ(0, box_start_role(&self->harness, &self->found.box));
	ASSERT_EQ(0, pipe(ready));
	self->target = box_call(&self->harness, "be_a_target", "%d", ready[1]);
	ASSERT_EQ(sizeof(address), read(ready[0], &address, sizeof(address)));
	EXPECT_EQ(0, box_wait(box_call(&self->harness, "act", "%d %d %p 0", VM_WRITE, self->target,
				       address)));
	check_refused(_metadata, self, 1);
	EXPECT_EQ(PBOX_ROLE_SUT, self->found.last.role);
}

TEST_F(tasks, a_task_before_its_first_exec_is_out_of_reach)
{
	struct box *box = &self->found.box;

	ASSERT_EQ(0, box_sh(NULL, "echo %d >%s/cgroup.procs", self->target, box->cgroup));
	EXPECT_EQ(EACCES, RUN("act", "%d %d %p 0", ROOT, self->target, &cell));
	EXPECT_EQ(EPERM, RUN("act", "%d %d %p 0", SEIZE, self->target, &cell));
	EXPECT_EQ(0, RUN("act", "%d %d %p 0", KILL, self->target, &cell));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
}

INSIDE(trace_me)
{
	_exit(ptrace(PTRACE_TRACEME, 0, 0, 0) ? errno : 0);
}

TEST_F(tasks, a_parent_outside_is_not_made_a_tracer)
{
	EXPECT_EQ(0, box_wait(box_call(NULL, "trace_me", "-")));
	EXPECT_EQ(EPERM, RUN("trace_me", "-"));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
}

/* O_ASYNC on a terminal makes its foreground group the owner.  Returns whether it did. */
INSIDE(own_by_terminal)
{
	int terminal = strtol(arg, NULL, 10), owned;

	REQUIRE(!fcntl(terminal, F_SETFL, O_ASYNC));
	owned = fcntl(terminal, F_GETOWN) != 0;
	REQUIRE(!fcntl(terminal, F_SETFL, 0) && !fcntl(terminal, F_SETOWN, 0));
	return owned;
}

TEST_F(tasks, a_terminal_sends_no_signal_out)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY), terminal;
	pid_t pid;

	ASSERT_EQ(0, unlockpt(master));
	pid = fork();
	if (!pid) {
		REQUIRE(setsid() > 0);
		terminal = open(ptsname(master), O_RDWR);
		REQUIRE(box_wait(box_call(NULL, "own_by_terminal", "%d", terminal)) == 1);
		_exit(RUN("own_by_terminal", "%d", terminal));
	}
	EXPECT_EQ(0, box_wait(pid));
}

TEST_F_TIMEOUT(tasks, looking_at_the_host_s_processes_is_not_tampering, 300)
{
	struct box *box = &self->found.box;

	EXPECT_EQ(0, box_sh(box, "ps -efww | grep -q guard_tasks && kill -s WINCH -- -1"));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
	EXPECT_EQ(2, box_sh(box, "grep -rs --exclude=pagemap no-such-text /proc/%d", self->target));
	/* The process's mem, and its thread's. */
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_MEMORY_READ, 2));
}

TEST_HARNESS_MAIN
