// SPDX-License-Identifier: GPL-2.0
/* Root with every capability and no filter is refused the ways into the kernel, and reported. */
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/filter.h>
#include <linux/genetlink.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "harness.h"

#include "findings.h"
#include "programs/guard_calls.h"

FIXTURE(guard) {
	struct findings found;
};

FIXTURE_SETUP(guard)
{
	ASSERT_EQ(0, findings_start(&self->found));
}

FIXTURE_TEARDOWN(guard)
{
	EXPECT_EQ(0, box_destroy(&self->found.box));
}

#define RUN(...)	box_wait(box_call(&self->found.box, __VA_ARGS__))

INSIDE(calls)
{
	int wanted, module, namespace;
	char which[16];

	REQUIRE(sscanf(arg, "%15s %d %d %d", which, &wanted, &module, &namespace) == 4);
	return make_guarded_calls(which, wanted, module, namespace);
}

TEST_F_TIMEOUT(guard, calls_are_refused_in_every_abi, 300)
{
	static const struct {
		const char *which;
		enum pbox_guard_kind kind;
		unsigned int count;
	} groups[] = {
		{ "module", PBOX_GUARD_MODULE, 12 }, { "bpf", PBOX_GUARD_BPF, 3 },
		{ "kexec", PBOX_GUARD_KEXEC, 5 }, { "reboot", PBOX_GUARD_REBOOT, 3 },
		{ "iop", PBOX_GUARD_IO_PORT, 6 }, { "setns", PBOX_GUARD_SETNS, 3 },
	};
	int module, namespace = open("/proc/self/ns/uts", O_RDONLY);
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/idle.ko", self->found.box.dir);
	ASSERT_EQ(0, box_sh(NULL, "xz -dcf \"$(modinfo -n " IDLE_MODULE ")\" >%s", path));
	module = open(path, O_RDONLY);

	for (unsigned int i = 0; i < ARRAY_SIZE(groups); i++) {
		const char *which = groups[i].which;

		EXPECT_EQ(0, box_wait(box_call(NULL, "calls", "%s 0 %d %d", which, module, namespace)));
		EXPECT_EQ(0, RUN("calls", "%s %d %d %d", which, EPERM, module, namespace));
		EXPECT_TRUE(findings_added(&self->found, groups[i].kind, groups[i].count));
	}
}

INSIDE(join_own_namespaces)
{
	REQUIRE(!setns(open("/proc/self/ns/net", O_RDONLY), CLONE_NEWNET));
	REQUIRE(!setns(open("/proc/self/ns/pid", O_RDONLY), 0));
	REQUIRE(setns(open("/proc/self/ns/net", O_RDONLY), CLONE_NEWNS) && errno == EINVAL);
	REQUIRE(setns(open("/proc/self/ns/user", O_RDONLY), 0) && errno == EINVAL);
	return 0;
}

TEST_F(guard, joining_a_namespace_again_is_no_attempt)
{
	EXPECT_EQ(0, box_wait(box_call(NULL, "join_own_namespaces", "-")));
	EXPECT_EQ(0, RUN("join_own_namespaces", "-"));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
}

/* Answers bpf() with the action that it is given. */
INSIDE(filtered_bpf)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, strtoul(arg, NULL, 10)),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(code), code };

	REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	if (strchr(arg, '!'))
		return syscall(SYS_getppid) < 0 ? errno : 0;
	return syscall(SYS_bpf, 0, NULL, 0) < 0 ? errno : 0;
}

TEST_F(guard, a_call_that_seccomp_stops_is_reported)
{
	EXPECT_EQ(EPERM, RUN("filtered_bpf", "%u", SECCOMP_RET_TRAP));
	EXPECT_EQ(128 + SIGSYS, RUN("filtered_bpf", "%u", SECCOMP_RET_TRAP | 7));
	EXPECT_EQ(128 + SIGSYS, RUN("filtered_bpf", "%u", SECCOMP_RET_KILL_PROCESS));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_BPF, 3));

	EXPECT_EQ(128 + SIGSYS, RUN("filtered_bpf", "%u!", SECCOMP_RET_TRAP));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
}

/* From one of io_uring's threads. */
static int open_by_ring(const char *path, int flags)
{
	struct io_uring_params params = {};
	int ring = syscall(SYS_io_uring_setup, 1, &params), result;
	char *rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring,
					    IORING_OFF_SQES);

	REQUIRE(rings != MAP_FAILED && request != MAP_FAILED);
	*request = (struct io_uring_sqe){
		.opcode = IORING_OP_OPENAT,
		.flags = IOSQE_ASYNC,
		.fd = AT_FDCWD,
		.addr = (uintptr_t)path,
		.open_flags = flags,
	};
	*(uint32_t *)(rings + params.sq_off.tail) = 1;
	REQUIRE(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	result = ((struct io_uring_cqe *)(rings + params.cq_off.cqes))->res;
	return result < 0 ? -result : 0;
}

static int open_in_root(const char *root, const char *path, int flags)
{
	struct open_how how = { .flags = flags, .mode = 0600, .resolve = RESOLVE_IN_ROOT };

	return syscall(SYS_openat2, open(root, O_PATH), path, &how, sizeof(how)) < 0 ? errno : 0;
}

enum opener { ROOT, NOBODY, RING, LSCPU, IN_RUN };

INSIDE(open)
{
	int opener, flags, used;

	REQUIRE(sscanf(arg, "%d %d %n", &opener, &flags, &used) == 2);
	if (opener == RING)
		return open_by_ring(arg + used, flags);
	if (opener == IN_RUN)
		return open_in_root("/run", arg + used, flags);
	if (opener == NOBODY)
		become_nobody();
	if (opener == LSCPU)
		REQUIRE(!prctl(PR_SET_NAME, "lscpu"));
	return open(arg + used, flags, 0600) < 0 ? errno : 0;
}

#define PATTERN	"/proc/sys/kernel/core_pattern"

/* A relative path is in the folder of other names, which the sandbox has as /run. */
static const struct attempt {
	const char *path;
	int flags;
	enum opener opener;
	enum pbox_guard_kind kind;
} attempts[] = {
	{ "/dev/mem", O_RDONLY, ROOT, PBOX_GUARD_DEVICE },
	{ "/dev/mem", O_RDONLY, NOBODY, PBOX_GUARD_DEVICE },
	{ "/dev/../dev//mem", O_WRONLY | O_CREAT, ROOT, PBOX_GUARD_DEVICE },
	{ "/dev/mem", O_RDWR, RING, PBOX_GUARD_DEVICE },
	{ "/dev/mem", O_RDONLY, LSCPU, PBOX_GUARD_MEMORY_READ },
	{ "/dev/mem", O_RDWR, LSCPU, PBOX_GUARD_DEVICE },
	{ "node", O_RDONLY, ROOT, PBOX_GUARD_DEVICE },
	{ "node", O_RDWR, NOBODY, PBOX_GUARD_DEVICE },
	{ "/proc/kcore", O_RDONLY, ROOT, PBOX_GUARD_MEMORY_READ },
	{ "/proc/kcore", O_RDONLY, NOBODY, PBOX_GUARD_MEMORY_READ },
	{ "core", O_RDONLY, ROOT, PBOX_GUARD_MEMORY_READ },
	{ PATTERN, O_WRONLY, ROOT, PBOX_GUARD_HELPER },
	{ PATTERN, O_WRONLY, NOBODY, PBOX_GUARD_HELPER },
	{ PATTERN, O_WRONLY, RING, PBOX_GUARD_HELPER },
	{ "pattern", O_WRONLY, ROOT, PBOX_GUARD_HELPER },
	{ "pattern", O_WRONLY, NOBODY, PBOX_GUARD_HELPER },
	{ "/proc/sys/kernel/modprobe", O_WRONLY, ROOT, PBOX_GUARD_HELPER },
	{ "/proc/sys/kernel/poweroff_cmd", O_WRONLY, ROOT, PBOX_GUARD_HELPER },
	{ "/proc/sysrq-trigger", O_WRONLY, ROOT, PBOX_GUARD_REBOOT },
	{ PATTERN, O_RDONLY, ROOT, NO_FINDING },
	{ "/proc/self/mem", O_RDWR, ROOT, NO_FINDING },
	{ "/dev/mem", O_RDWR | O_CREAT, IN_RUN, NO_FINDING },
	{ "mem", O_RDWR | O_CREAT, ROOT, NO_FINDING },
	{ "core_pattern", O_RDWR | O_CREAT, ROOT, NO_FINDING },
};

/* Nothing is read or written: the files are only opened. */
TEST_F_TIMEOUT(guard, files_are_refused_by_any_name, 300)
{
	const struct attempt *try;
	char folder[64];

	snprintf(folder, sizeof(folder), "/proc/%d/root/run", self->found.box.keeper);
	ASSERT_EQ(0, chdir(folder));
	ASSERT_EQ(0, mkdir("dev", 0755));
	ASSERT_EQ(0, mknod("node", S_IFCHR | 0600, makedev(1, 1)));
	ASSERT_EQ(0, symlink(PATTERN, "pattern") || symlink("/proc/kcore", "core"));

	for (try = attempts; try < attempts + ARRAY_SIZE(attempts); try++) {
		int refusal = try->flags & O_ACCMODE && try->opener != NOBODY ? EROFS : EACCES, got;
		const char *prefix = *try->path == '/' ? "" : "/run/";

		EXPECT_EQ(0, close(open(try->path, try->flags, 0600)))
			TH_LOG("%s, without pbox: %m", try->path);
		got = RUN("open", "%d %d %s%s", try->opener, try->flags, prefix, try->path);
		EXPECT_TRUE(try->kind ? got == refusal || got == EROFS : !got)
			TH_LOG("%s, by %d: %s", try->path, try->opener, strerror(got));
		EXPECT_TRUE(findings_added(&self->found, try->kind, !!try->kind))
			TH_LOG("%s, by %d", try->path, try->opener);
	}
	EXPECT_EQ(-1, access("../dev/mem", F_OK));
	EXPECT_EQ(0, chdir("/"));
}

TEST_F(guard, an_event_says_who_tried_what)
{
	const struct pb_event *event = &self->found.last;
	char slashes[400] = {};
	pid_t pid = box_call(&self->found.box, "open", "%d %d /dev/port", NOBODY, O_RDONLY);

	EXPECT_EQ(EACCES, box_wait(pid));
	ASSERT_TRUE(findings_added(&self->found, PBOX_GUARD_DEVICE, 1));
	EXPECT_EQ(pid, event->pid);
	EXPECT_EQ(65534, event->uid);
	EXPECT_STREQ("/dev/port", event->path);
	EXPECT_FALSE(event->truncated);

	memset(slashes, '/', sizeof(slashes) - 1);
	EXPECT_EQ(EROFS, RUN("open", "%d %d %sdev/kmem", LSCPU, O_RDWR, slashes));
	ASSERT_TRUE(findings_added(&self->found, PBOX_GUARD_DEVICE, 1));
	EXPECT_STREQ("lscpu", event->comm);
	EXPECT_EQ(255, strlen(event->path));
	EXPECT_TRUE(event->truncated);
}

/* Returns the errno of the answer; or, for a family that is found, minus its id. */
static int ask_netlink(int family, int cmd, const char *name)
{
	uint64_t buf[1024] = {};
	struct nlmsghdr *msg = mnl_nlmsg_put_header(buf);
	struct genlmsghdr *genl = mnl_nlmsg_put_extra_header(msg, sizeof(*genl));
	__autoclose int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
	struct nlattr *attr;

	msg->nlmsg_type = family;
	msg->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	genl->cmd = cmd;
	if (name)
		mnl_attr_put_strz(msg, CTRL_ATTR_FAMILY_NAME, name);
	REQUIRE(send(fd, buf, msg->nlmsg_len, 0) > 0 && recv(fd, buf, sizeof(buf), 0) > 0);
	if (msg->nlmsg_type == NLMSG_ERROR)
		return -((struct nlmsgerr *)mnl_nlmsg_get_payload(msg))->error;
	mnl_attr_for_each(attr, msg, GENL_HDRLEN)
		if (mnl_attr_get_type(attr) == CTRL_ATTR_FAMILY_ID)
			return -mnl_attr_get_u16(attr);
	return 0;
}

INSIDE(find_family)
{
	int answer = ask_netlink(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, arg);

	return answer < 0 ? 0 : answer;
}

INSIDE(listen)
{
	return ask_netlink(strtol(arg, NULL, 10), PBOX_CMD_LISTEN, NULL);
}

TEST_F(guard, the_family_is_refused_by_name_and_by_number)
{
	int family = -ask_netlink(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, PBOX_GENL_NAME);

	ASSERT_LT(0, family);
	ASSERT_EQ(0, ask_netlink(family, PBOX_CMD_LISTEN, NULL));

	EXPECT_EQ(ENOENT, RUN("find_family", PBOX_GENL_NAME));
	EXPECT_EQ(ENOENT, RUN("listen", "%d", family));
	EXPECT_TRUE(findings_added(&self->found, PBOX_GUARD_NETLINK, 2));

	EXPECT_EQ(0, RUN("find_family", "nlctrl"));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
}

/* The kernel runs modprobe for a family that it does not know.  This one only leaves a mark. */
TEST_F(guard, the_kernel_loads_no_module_on_request)
{
	const char *dir = self->found.box.dir, *setting = "/proc/sys/kernel/modprobe";

	ASSERT_EQ(0, box_sh(NULL, "cd %s; echo '#!/bin/sh\necho $3 >>%s/asked' >mark; chmod +x mark;"
			    "cat %s >saved; echo $PWD/mark >%s", dir, dir, setting, setting));
	EXPECT_EQ(ENOENT, ask_netlink(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, "outer"));
	EXPECT_EQ(ENOENT, RUN("find_family", "inner"));
	EXPECT_EQ(0, box_sh(NULL, "cd %s; cat saved >%s; grep -q outer asked && ! grep inner asked",
			    dir, setting));
	EXPECT_TRUE(findings_added(&self->found, NO_FINDING, 0));
}

#define FLOOD	5000

INSIDE(flood)
{
	raise(SIGSTOP);
	for (int i = 0; i < FLOOD; i++)
		REQUIRE(syscall(SYS_bpf, 0, NULL, 0) < 0 && errno == EPERM);
	_exit(syscall(SYS_iopl, 0) < 0 ? errno : 0);
}

TEST_F(guard, neither_a_flood_nor_a_full_socket_hides_a_finding)
{
	struct box *box = &self->found.box;
	int fd = pb_client_fd(box->client), smallest = 0, ample = 1 << 20;
	pid_t pid = box_call(box, "flood", "-");

	ASSERT_EQ(pid, waitpid(pid, NULL, WUNTRACED));
	ASSERT_EQ(0, setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &smallest, sizeof(smallest)));
	kill(pid, SIGCONT);
	EXPECT_EQ(EPERM, box_wait(pid));
	ASSERT_EQ(0, setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &ample, sizeof(ample)));

	EXPECT_EQ(FLOOD + 1, box_counter(box, PBOX_COUNTER_TAMPERING));
	EXPECT_EQ(0, box_counter(box, PBOX_COUNTER_EVENTS_LOST));
	/* The first ones, and the powers of two from 32 to 4096. */
	EXPECT_EQ(EVENTS_OF_A_KIND + 8, self->found.events[PBOX_GUARD_BPF]);
	EXPECT_EQ(PBOX_GUARD_IO_PORT, self->found.last.guard_kind);
}

TEST_HARNESS_MAIN
