// SPDX-License-Identifier: GPL-2.0
/* A role of a sandbox: how it is added, and what it has that the SUT has not. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "harness.h"

#include "events.h"

FIXTURE(role) {
	struct box sut, harness;
	struct record record;
	struct pb_error err;
};

FIXTURE_SETUP(role)
{
	ASSERT_EQ(0, record_start_box(&self->record, &self->sut));
}

FIXTURE_TEARDOWN(role)
{
	EXPECT_EQ(0, box_destroy(&self->harness));
	EXPECT_EQ(0, box_destroy(&self->sut));
}

#define RESERVE(id, fd)	pb_role_reserve(self->sut.client, self->sut.name, id, fd, &self->err)
#define START(config)	pb_role_start(self->sut.client, self->sut.name, config, &self->err)

static unsigned int count(struct record *record, enum pbox_cmd type, const char *path,
			  enum pbox_role_id role)
{
	unsigned int found = 0;

	REQUIRE(!record_drain(record));
	for (struct seen *seen = record->events; seen < record->events + record->count; seen++)
		found += seen->type == type && seen->role == role && !strcmp(seen->path, path);
	return found;
}

TEST_F(role, has_its_own_files_and_the_sandboxs_share_network_and_clock)
{
	struct box *sut = &self->sut, *harness = &self->harness;

	ASSERT_EQ(0, box_start_role(harness, sut));
	EXPECT_EQ(0, box_sh(harness, "echo h >/mine && : >/run/mine && ipcmk -Q >/dev/null && %s",
			    "readlink /proc/self/ns/net /proc/self/ns/time >/share/ours"));
	EXPECT_EQ(0, box_sh(sut, "[ ! -e /mine ] && [ ! -e /run/mine ] && echo s >/mine && %s && %s",
			    "! ipcs -q | grep -q 0x",
			    "readlink /proc/self/ns/net /proc/self/ns/time | cmp - /share/ours"));
	EXPECT_STREQ("h\n", text_of("%s/mine", harness->upper));
	EXPECT_STREQ("s\n", text_of("%s/mine", sut->upper));
	for (enum pbox_role_id id = 0; id <= PBOX_ROLE_HARNESS; id++) {
		EXPECT_EQ(1, count(&self->record, PBOX_EVENT_FILE, "/mine", id));
		EXPECT_EQ(1, count(&self->record, PBOX_EVENT_EXEC, "/bin/sh", id));
	}
}

INSIDE(create_in)
{
	return openat(atoi(arg), "new", O_WRONLY | O_CREAT, 0644) < 0 ? errno : 0;
}

TEST_F(role, cannot_be_written_through_a_descriptor)
{
	struct box *sut = &self->sut, *harness = &self->harness;

	ASSERT_EQ(0, box_start_role(harness, sut));
	for (unsigned int i = 0; i < harness->config.nr_mounts; i++) {
		__autoclose int theirs = dup(harness->mounts[i].fd), ours = dup(sut->mounts[i].fd);

		if (strcmp(sut->mounts[i].path, "/") && strcmp(sut->mounts[i].path, "/run"))
			continue;
		EXPECT_EQ(EROFS, box_wait(box_call(sut, "create_in", "%d", theirs)));
		EXPECT_EQ(EROFS, box_wait(box_call(harness, "create_in", "%d", ours)));
		EXPECT_EQ(0, box_wait(box_call(harness, "create_in", "%d", theirs)));
	}
}

INSIDE(make_and_wait)
{
	REQUIRE(!mount("tmpfs", "/mnt", "tmpfs", 0, NULL));
	REQUIRE(dup2(memfd_create("made", 0), 100) == 100 && write(100, "x", 1) == 1);
	REQUIRE(dup2(open("/mnt/file", O_WRONLY | O_CREAT, 0644), 101) == 101);
	REQUIRE(write(101, "x", 1) == 1 && !raise(SIGSTOP));
	return 0;
}

INSIDE(write_to)
{
	return write(atoi(arg), "x", 1) < 0 ? errno : 0;
}

TEST_F(role, what_it_makes_for_itself_is_its_alone)
{
	pid_t pid;

	ASSERT_EQ(0, box_start_role(&self->harness, &self->sut));
	pid = box_call(&self->harness, "make_and_wait", "%s", "");
	ASSERT_TRUE(EVENTUALLY(strstr(text_of("/proc/%d/stat", pid), ") T ")));
	for (int theirs = 100; theirs <= 101; theirs++) {
		__autoclose int fd = -1;
		char path[64];

		snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, theirs);
		fd = open(path, O_WRONLY);
		EXPECT_EQ(0, box_wait(box_call(&self->harness, "write_to", "%d", fd)));
		EXPECT_EQ(EROFS, box_wait(box_call(&self->sut, "write_to", "%d", fd)));
	}
	kill(pid, SIGKILL);
	box_wait(pid);
}

INSIDE(open_oom_score)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%s/oom_score_adj", arg);
	return open(path, O_WRONLY) < 0 ? errno : 0;
}

TEST_F(role, cannot_be_changed_through_proc)
{
	pid_t pid;

	ASSERT_EQ(0, box_start_role(&self->harness, &self->sut));
	pid = box_spawn(&self->harness, (const char *const []){ "/bin/sleep", "1000", NULL });
	ASSERT_TRUE(EVENTUALLY(!strcmp(text_of("/proc/%d/comm", pid), "sleep\n")));
	EXPECT_EQ(0, box_wait(box_call(&self->harness, "open_oom_score", "%d", pid)));
	EXPECT_EQ(EROFS, box_wait(box_call(&self->sut, "open_oom_score", "%d", pid)));
	kill(pid, SIGKILL);
	box_wait(pid);
}

INSIDE(open_to_read)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%s", arg);
	chmod(path, 0666);
	REQUIRE(open(path, O_WRONLY) >= 0);
	return open(path, O_RDONLY) < 0 ? errno : 0;
}

TEST_F(role, a_pipe_that_none_may_read_stays_one_way)
{
	int ends[2];

	ASSERT_EQ(0, box_start_role(&self->harness, &self->sut));
	ASSERT_EQ(0, pipe(ends));
	EXPECT_EQ(0, box_wait(box_call(&self->harness, "open_to_read", "%d", ends[1])));
	ASSERT_EQ(0, fchmod(ends[1], 0222));
	EXPECT_EQ(0, box_wait(box_call(NULL, "open_to_read", "%d", ends[1])));
	ASSERT_EQ(0, fchmod(ends[1], 0222));
	EXPECT_EQ(EACCES, box_wait(box_call(&self->harness, "open_to_read", "%d", ends[1])));
}

TEST_F(role, its_probing_is_told_and_not_counted_but_its_tampering_is)
{
	struct box *sut = &self->sut;
	struct pb_status status;

	ASSERT_EQ(0, box_start_role(&self->harness, sut));
	EXPECT_NE(0, box_sh(&self->harness, "exec 2>&-; : </proc/modules; : >/dev/mem"));
	ASSERT_EQ(0, pb_sandbox_get(sut->client, sut->name, &status, &self->err));
	EXPECT_EQ(1, count(&self->record, PBOX_EVENT_PROBING, "/proc/modules", PBOX_ROLE_HARNESS));
	EXPECT_EQ(1, count(&self->record, PBOX_EVENT_TAMPERING, "/dev/mem", PBOX_ROLE_HARNESS));
	EXPECT_EQ(0, status.counters[PBOX_COUNTER_PROBING] + status.guard[PBOX_GUARD_PBOX]);
	EXPECT_EQ(1, status.counters[PBOX_COUNTER_TAMPERING]);
	EXPECT_EQ(1, status.guard[PBOX_GUARD_DEVICE]);

	EXPECT_EQ(0, box_sh(sut, ": </proc/modules"));
	EXPECT_EQ(1, box_counter(sut, PBOX_COUNTER_PROBING));
}

TEST_F(role, is_reserved_only_in_an_empty_child_cgroup_and_by_the_owner)
{
	struct box *sut = &self->sut, *harness = &self->harness;
	__autoclose int top = open("/sys/fs/cgroup", O_RDONLY);
	struct pb_client *other;
	int cgroup;
	pid_t pid;

	ASSERT_EQ(0, box_prepare_role(harness, sut));
	cgroup = harness->config.cgroup_fd;
	EXPECT_EQ(-ERANGE, RESERVE(PBOX_ROLE_SUT, cgroup));
	EXPECT_EQ(-ERANGE, RESERVE(__PBOX_ROLE_COUNT, cgroup));
	EXPECT_EQ(-EBADF, RESERVE(PBOX_ROLE_HARNESS, harness->mounts[0].fd));
	EXPECT_EQ(-EINVAL, RESERVE(PBOX_ROLE_HARNESS, sut->config.cgroup_fd));
	EXPECT_EQ(-EINVAL, RESERVE(PBOX_ROLE_HARNESS, top));
	EXPECT_EQ(-ENOENT, pb_role_reserve(sut->client, "none", PBOX_ROLE_HARNESS, cgroup, &self->err));
	ASSERT_EQ(0, pb_client_open(&other, &self->err));
	EXPECT_EQ(-EPERM, pb_role_reserve(other, sut->name, PBOX_ROLE_HARNESS, cgroup, &self->err));
	pb_client_close(other);

	pid = box_spawn(harness, (const char *const []){ "/bin/sleep", "1000", NULL });
	ASSERT_TRUE(EVENTUALLY(count(&self->record, PBOX_EVENT_EXEC, "/bin/sleep", PBOX_ROLE_SUT)));
	EXPECT_EQ(-EBUSY, RESERVE(PBOX_ROLE_HARNESS, cgroup));
	kill(pid, SIGKILL);
	box_wait(pid);
	EXPECT_EQ(0, RESERVE(PBOX_ROLE_HARNESS, cgroup));
	EXPECT_EQ(-EEXIST, RESERVE(PBOX_ROLE_HARNESS, cgroup));
}

TEST_F(role, is_enforced_from_its_start_which_needs_it_to_be_apart)
{
	struct box *sut = &self->sut, *harness = &self->harness, stranger;
	struct pb_role_config good, bad;

	ASSERT_EQ(0, box_prepare_role(harness, sut));
	good = box_role_config(harness);
	EXPECT_EQ(-ENOENT, START(&good));
	ASSERT_EQ(0, RESERVE(PBOX_ROLE_HARNESS, harness->config.cgroup_fd));

	bad = good;
	bad.pid = sut->keeper;
	EXPECT_EQ(-EINVAL, START(&bad));
	EXPECT_NE(NULL, strstr(self->err.text, "namespaces of its own"));
	ASSERT_EQ(0, box_prepare(&stranger));
	bad.pid = stranger.keeper;
	EXPECT_EQ(-EINVAL, START(&bad));
	EXPECT_NE(NULL, strstr(self->err.text, "the sandbox's network"));
	EXPECT_EQ(0, box_destroy(&stranger));
	bad = good;
	bad.mounts = sut->mounts;
	EXPECT_EQ(-EINVAL, START(&bad));
	EXPECT_NE(NULL, strstr(self->err.text, "root is another's"));

	EXPECT_EQ(0, box_sh(harness, ": >%s/before", harness->dir));
	EXPECT_EQ(0, box_counter(sut, PBOX_COUNTER_EXECS));
	EXPECT_EQ(0, START(&good));
	EXPECT_EQ(-EEXIST, START(&good));
	EXPECT_EQ(0, box_sh(harness, ": >/after"));
	EXPECT_STREQ("", text_of("%s/before", harness->dir));
	EXPECT_STREQ("", text_of("%s/after", harness->upper));
}

TEST_F(role, ends_with_its_owner_even_if_only_reserved)
{
	struct box *sut = &self->sut, *harness = &self->harness;
	pid_t pid;

	ASSERT_EQ(0, box_prepare_role(harness, sut));
	ASSERT_EQ(0, RESERVE(PBOX_ROLE_HARNESS, harness->config.cgroup_fd));
	pid = box_spawn(harness, (const char *const []){ "/bin/sleep", "1000", NULL });
	ASSERT_TRUE(EVENTUALLY(!strcmp(text_of("/proc/%d/comm", pid), "sleep\n")));
	pb_client_close(sut->client);
	sut->client = NULL;
	EXPECT_EQ(128 + SIGKILL, box_wait(pid));
}

TEST_HARNESS_MAIN
