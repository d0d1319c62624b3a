// SPDX-License-Identifier: GPL-2.0
/* The calls of tools: many at once, each apart, offline or not, and gone when they are ended. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "harness.h"

#include "events.h"

#define TOOLS_MAX	256

FIXTURE(tool) {
	struct box sut, online, offline;
	struct record record;
	struct pb_error err;
};

FIXTURE_SETUP(tool)
{
	ASSERT_EQ(0, record_start_box(&self->record, &self->sut));
	ASSERT_EQ(0, box_prepare_tool(&self->online, &self->sut, false));
	ASSERT_EQ(0, box_prepare_tool(&self->offline, &self->sut, true));
}

FIXTURE_TEARDOWN(tool)
{
	EXPECT_EQ(0, box_destroy(&self->online));
	EXPECT_EQ(0, box_destroy(&self->offline));
	EXPECT_EQ(0, box_destroy(&self->sut));
}

#define RESERVE(id, fd)	pb_role_reserve(self->sut.client, self->sut.name, id, fd, &self->err)
#define START(config)	pb_role_start(self->sut.client, self->sut.name, config, &self->err)
#define END(fd)		pb_role_end(self->sut.client, self->sut.name, fd, &self->err)
#define ADD_BOTH()	(box_add_role(&self->online, &self->sut) ?: \
			 box_add_role(&self->offline, &self->sut))

static pid_t start_sleeper(const struct box *box)
{
	pid_t pid = box_spawn(box, (const char *const []){ "/bin/sleep", "1000", NULL });

	REQUIRE(EVENTUALLY(!strcmp(text_of("/proc/%d/comm", pid), "sleep\n")));
	return pid;
}

static void stop(pid_t pid)
{
	kill(pid, SIGKILL);
	box_wait(pid);
}

INSIDE(signal_to)
{
	return kill(atoi(arg), SIGCONT) ? errno : 0;
}

INSIDE(create_in)
{
	return openat(atoi(arg), "new", O_WRONLY | O_CREAT, 0644) < 0 ? errno : 0;
}

/* These boxes have one PID namespace, so it is the module alone that keeps them apart. */
TEST_F(tool, is_apart_from_the_sut_and_from_another)
{
	const struct box *all[] = { &self->sut, &self->online, &self->offline };

	ASSERT_EQ(0, ADD_BOTH());
	for (unsigned int owner = 0; owner < ARRAY_SIZE(all); owner++) {
		__autoclose int root = dup(all[owner]->mounts[0].fd);
		pid_t pid = start_sleeper(all[owner]);

		for (unsigned int i = 0; i < ARRAY_SIZE(all); i++) {
			EXPECT_EQ(i == owner ? 0 : EPERM,
				  box_wait(box_call(all[i], "signal_to", "%d", pid)));
			EXPECT_EQ(i == owner ? 0 : EROFS,
				  box_wait(box_call(all[i], "create_in", "%d", root)));
		}
		stop(pid);
	}
}

static struct sockaddr_in address(const char *text)
{
	return (struct sockaddr_in){ AF_INET, htons(7), { inet_addr(text) } };
}

static const struct sockaddr_un in_share = { AF_UNIX, "/share/socket" };
static const struct sockaddr_un abstract = { AF_UNIX, "\0socket" };

INSIDE(serve)
{
	struct sockaddr_in local = address("127.0.0.1");
	int fds[] = { socket(AF_INET, SOCK_STREAM, 0), socket(AF_UNIX, SOCK_STREAM, 0),
		      socket(AF_UNIX, SOCK_STREAM, 0) };

	unlink(in_share.sun_path);
	REQUIRE(!bind(fds[0], (void *)&local, sizeof(local)));
	REQUIRE(!bind(fds[1], (void *)&in_share, sizeof(in_share)));
	REQUIRE(!bind(fds[2], (void *)&abstract, sizeof(abstract)));
	for (unsigned int i = 0; i < ARRAY_SIZE(fds); i++)
		REQUIRE(!listen(fds[i], 8));
	return raise(SIGSTOP);
}

static bool connects(int family, const void *to, size_t len)
{
	return !connect(socket(family, SOCK_STREAM, 0), to, len);
}

INSIDE(count_services)
{
	struct sockaddr_in local = address("127.0.0.1");

	return connects(AF_INET, &local, sizeof(local)) +
	       connects(AF_UNIX, &in_share, sizeof(in_share)) +
	       connects(AF_UNIX, &abstract, sizeof(abstract));
}

TEST_F(tool, offline_it_shares_no_socket_with_another_role)
{
	const struct box *all[] = { &self->sut, &self->online, &self->offline };

	ASSERT_EQ(0, ADD_BOTH());
	for (unsigned int owner = 0; owner < ARRAY_SIZE(all); owner++) {
		pid_t pid = box_call(all[owner], "serve", "%s", "");

		ASSERT_TRUE(EVENTUALLY(strstr(text_of("/proc/%d/stat", pid), ") T ")));
		for (unsigned int i = 0; i < ARRAY_SIZE(all); i++)
			EXPECT_EQ(all[i]->offline == all[owner]->offline ? 3 : 0,
				  box_wait(box_call(all[i], "count_services", "%s", "")));
		stop(pid);
	}
}

INSIDE(send_out)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	struct sockaddr_in to = address("192.0.2.1");

	return sendto(fd, "x", 1, 0, (void *)&to, sizeof(to)) < 0 ? errno : 0;
}

TEST_F(tool, offline_it_troubles_no_operator)
{
	ASSERT_EQ(0, ADD_BOTH());
	EXPECT_EQ(ENETUNREACH, box_wait(box_call(&self->offline, "send_out", "%s", "")));
	EXPECT_EQ(0, box_counter(&self->sut, PBOX_COUNTER_HOLDS));
	EXPECT_EQ(0, box_wait(box_call(&self->online, "send_out", "%s", "")));
	EXPECT_EQ(1, box_counter(&self->sut, PBOX_COUNTER_HOLDS));
}

TEST_F(tool, offline_it_must_have_no_link_and_be_a_tool)
{
	struct pb_role_config config = box_role_config(&self->offline);
	struct box harness;

	ASSERT_EQ(0, RESERVE(PBOX_ROLE_TOOL, config.cgroup_fd));
	ASSERT_EQ(0, box_sh(NULL, "nsenter -n -t %d ip link add near up type veth", config.pid));
	EXPECT_EQ(-EINVAL, START(&config));
	ASSERT_EQ(0, box_sh(NULL, "nsenter -n -t %d ip link set near down", config.pid));

	ASSERT_EQ(0, box_prepare_role(&harness, &self->sut));
	ASSERT_EQ(0, RESERVE(PBOX_ROLE_HARNESS, harness.config.cgroup_fd));
	config.id = PBOX_ROLE_HARNESS;
	EXPECT_EQ(-EINVAL, START(&config));
	EXPECT_EQ(-ENOENT, END(harness.config.cgroup_fd));
	EXPECT_EQ(0, box_destroy(&harness));
	config.id = PBOX_ROLE_TOOL;
	EXPECT_EQ(0, START(&config));
}

TEST_F(tool, ends_only_when_it_is_empty_and_its_findings_stay)
{
	struct pb_role_config config = box_role_config(&self->online);
	struct pb_status status;
	pid_t pid;

	EXPECT_EQ(-ENOENT, END(config.cgroup_fd));
	for (unsigned int call = 1; call <= 2; call++) {
		EXPECT_EQ(-ENOENT, START(&config));
		ASSERT_EQ(0, box_add_role(&self->online, &self->sut));
		EXPECT_EQ(-EBUSY, RESERVE(PBOX_ROLE_TOOL, config.cgroup_fd));
		EXPECT_EQ(0, box_sh(&self->online, ": </proc/modules; : >/mine"));
		pid = start_sleeper(&self->online);
		EXPECT_EQ(-EBUSY, END(config.cgroup_fd));
		stop(pid);
		EXPECT_EQ(0, END(config.cgroup_fd));
		ASSERT_EQ(0, pb_sandbox_get(self->sut.client, self->sut.name, &status, &self->err));
		EXPECT_EQ(call, status.guard[PBOX_GUARD_PBOX]);
		EXPECT_EQ(call, status.counters[PBOX_COUNTER_FILES_REDIRECTED]);
	}
}

TEST_F(tool, is_reserved_in_a_grandchild_and_up_to_a_limit)
{
	__autoclose int parent = openat(self->online.config.cgroup_fd, "..", O_RDONLY);
	int fds[TOOLS_MAX + 1];
	char name[16];

	EXPECT_EQ(-EINVAL, RESERVE(PBOX_ROLE_TOOL, parent));
	EXPECT_EQ(-EINVAL, RESERVE(PBOX_ROLE_HARNESS, self->online.config.cgroup_fd));
	for (int i = 0; i <= TOOLS_MAX; i++) {
		snprintf(name, sizeof(name), "%d", i);
		fds[i] = mkdirat(parent, name, 0755) ?: openat(parent, name, O_RDONLY);
		EXPECT_EQ(i < TOOLS_MAX ? 0 : -ENOSPC, RESERVE(PBOX_ROLE_TOOL, fds[i]));
	}
	EXPECT_EQ(-EBUSY, RESERVE(PBOX_ROLE_HARNESS, parent));
	EXPECT_EQ(0, END(fds[0]));
	EXPECT_EQ(0, RESERVE(PBOX_ROLE_TOOL, fds[TOOLS_MAX]));
	for (int i = 0; i <= TOOLS_MAX; i++) {
		snprintf(name, sizeof(name), "%d", i);
		close(fds[i]);
		EXPECT_EQ(0, unlinkat(parent, name, AT_REMOVEDIR));
	}
}

INSIDE(change_for_ever)
{
	while (!mkdir("/share/folder", 0755) && !rmdir("/share/folder"))
		;
	return errno;
}

/* The debug kernel would report a wrapper that used a role which has been freed. */
TEST_F(tool, may_end_under_a_task_that_the_host_has_moved)
{
	pid_t pid = box_call(&self->sut, "change_for_ever", "%s", "");
	char text[16];

	snprintf(text, sizeof(text), "%d", pid);
	ASSERT_TRUE(EVENTUALLY(box_counter(&self->sut, PBOX_COUNTER_FILES_PASSTHROUGH)));
	for (uint64_t call = 1; call <= 10; call++) {
		ASSERT_EQ(0, box_add_role(&self->online, &self->sut));
		ASSERT_EQ(0, box_write_cgroup(&self->online, "cgroup.procs", text));
		ASSERT_TRUE(EVENTUALLY(box_counter(&self->sut, PBOX_COUNTER_FILES_PASSTHROUGH) > call));
		ASSERT_EQ(0, box_write_cgroup(&self->sut, "cgroup.procs", text));
		ASSERT_EQ(0, END(self->online.config.cgroup_fd));
	}
	stop(pid);
}

TEST_HARNESS_MAIN
