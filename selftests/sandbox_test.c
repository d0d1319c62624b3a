// SPDX-License-Identifier: GPL-2.0
/* Making sandboxes, many at once, and how they end. */
#include <fcntl.h>
#include <sys/stat.h>

#include "harness.h"

#include "events.h"

FIXTURE(sandbox) {
	struct box box;
	struct pb_client *other;
	struct pb_error err;
};

FIXTURE_SETUP(sandbox)
{
	ASSERT_EQ(0, box_prepare(&self->box));
	ASSERT_EQ(0, pb_client_open(&self->other, &self->err));
}

FIXTURE_TEARDOWN(sandbox)
{
	pb_client_close(self->other);
	EXPECT_EQ(0, box_destroy(&self->box));
}

static int module_users(void)
{
	__autofclose FILE *file = fopen("/sys/module/pbox/refcnt", "r");
	int users;

	REQUIRE(file && fscanf(file, "%d", &users) == 1);
	return users;
}

static int open_dir(const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Tries the box's config with @change made to copies of it and of its mounts. */
#define EXPECT_REFUSED(code, words, change) do {					\
	struct pb_mount mounts[ARRAY_SIZE(self->box.mounts)];				\
	struct pb_sandbox_config config = self->box.config;				\
											\
	config.mounts = memcpy(mounts, self->box.mounts, sizeof(mounts));		\
	(change);									\
	EXPECT_EQ(-(code), pb_sandbox_new(self->other, &config, NULL, &self->err));	\
	EXPECT_NE(NULL, strstr(self->err.text, words))					\
		TH_LOG("%s", self->err.text);						\
} while (0)

TEST_F(sandbox, a_bad_config_is_refused_and_leaves_nothing)
{
	const unsigned int share = self->box.config.nr_mounts - 1;
	int users = module_users();

	EXPECT_REFUSED(EINVAL, "name", config.name = "-dash");
	EXPECT_REFUSED(EINVAL, "name", config.name = "a/b");
	EXPECT_REFUSED(EINVAL, "name", config.name = "caf\351");
	EXPECT_REFUSED(EBADF, "cgroup v2", config.cgroup_fd = open_dir("/etc"));
	EXPECT_REFUSED(EINVAL, "process that asks", config.cgroup_fd = open_dir("/sys/fs/cgroup"));
	EXPECT_REFUSED(EINVAL, "mount namespace", config.pid = getpid());
	EXPECT_REFUSED(ERANGE, "100us", config.clock_resolution = PBOX_RESOLUTION_MIN_NS - 1);
	EXPECT_REFUSED(ERANGE, "1s", config.clock_resolution = PBOX_RESOLUTION_MAX_NS + 1);
	EXPECT_REFUSED(ERANGE, "2200", (config.has_clock_start = true, config.clock_start = -1));
	EXPECT_REFUSED(ERANGE, "30 days", config.hold_timeout = PBOX_HOLD_TIMEOUT_MAX_NS + 1);
	EXPECT_REFUSED(ENOENT, "share a clock", config.clock_of = -1);
	EXPECT_REFUSED(EINVAL, "its own", (config.clock_of = 1, config.has_clock_start = true));
	EXPECT_REFUSED(EINVAL, "needs a link", config.private_link = 1);
	EXPECT_REFUSED(EINVAL, "needs a link", config.private_link = -1);
	EXPECT_REFUSED(EINVAL, "overlay at /", mounts[0].path = "/elsewhere");
	EXPECT_REFUSED(EINVAL, "not an overlay", mounts[0].fd = mounts[share].fd);
	EXPECT_REFUSED(EINVAL, "not tmpfs", mounts[share].file_class = PBOX_FILE_SCRATCH);
	EXPECT_REFUSED(EINVAL, "controls the kernel", mounts[share].fd = open_dir("/sys"));
	EXPECT_REFUSED(EINVAL, "not of its root", mounts[share].fd = open_dir(self->box.share));
	EXPECT_REFUSED(EINVAL, "not absolute", mounts[share].path = "share");
	EXPECT_REFUSED(EBADF, "not open", mounts[share].fd = 999);

	EXPECT_EQ(users, module_users());
	EXPECT_EQ(0, box_register(&self->box));
}

TEST_F(sandbox, sandboxes_share_no_name_cgroup_or_network)
{
	struct box first;
	char below[PATH_MAX];

	ASSERT_EQ(0, box_start(&first));
	snprintf(below, sizeof(below), "%s/below", first.cgroup);
	ASSERT_EQ(0, mkdir(below, 0755));

	EXPECT_REFUSED(EEXIST, "name", config.name = first.name);
	EXPECT_REFUSED(EBUSY, "overlaps", config.cgroup_fd = first.config.cgroup_fd);
	EXPECT_REFUSED(EBUSY, "overlaps", config.cgroup_fd = open_dir(below));
	EXPECT_REFUSED(EBUSY, "network namespace", config.pid = first.keeper);

	EXPECT_EQ(0, rmdir(below));
	EXPECT_EQ(0, box_destroy(&first));
}

TEST_F(sandbox, its_status_has_its_settings)
{
	struct box *box = &self->box;
	struct pb_status status;

	box->config.clock_resolution = 250000;
	box->config.net_mode = PBOX_NET_OFF;
	box->config.hold_timeout = 7;
	ASSERT_EQ(0, box_register(box));
	ASSERT_EQ(0, pb_sandbox_get(self->other, box->name, &status, &self->err));

	EXPECT_STREQ(box->cgroup + strlen("/sys/fs/cgroup"), status.cgroup);
	EXPECT_EQ(250000, status.clock_resolution);
	EXPECT_EQ(PBOX_NET_OFF, status.net_mode);
	EXPECT_EQ(7, status.hold_timeout);
	EXPECT_FALSE(status.owned);
}

static pid_t start_sleeper(struct box *box)
{
	pid_t pid = box_spawn(box, (const char *const []){ "sleep", "1000", NULL });

	REQUIRE(EVENTUALLY(box_counter(box, PBOX_COUNTER_EXECS)));
	return pid;
}

TEST_F(sandbox, it_lasts_and_pins_the_module_until_it_is_empty)
{
	struct box *box = &self->box;
	int users = module_users();
	pid_t pid;

	ASSERT_EQ(0, box_register(box));
	pid = start_sleeper(box);
	EXPECT_EQ(-EBUSY, pb_sandbox_del(self->other, box->name, NULL, &self->err));
	EXPECT_LT(users, module_users());

	kill(pid, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, box_wait(pid));
	EXPECT_EQ(0, pb_sandbox_del(self->other, box->name, NULL, &self->err));
	EXPECT_EQ(users, module_users());
	EXPECT_EQ(-ENOENT, pb_sandbox_del(self->other, box->name, NULL, &self->err));
}

TEST_F(sandbox, one_with_no_owner_outlives_its_maker)
{
	struct box *box = &self->box;

	ASSERT_EQ(0, pb_sandbox_new(self->other, &box->config, NULL, &self->err));
	start_sleeper(box);
	pb_client_close(self->other);
	self->other = NULL;
	EXPECT_EQ(0, box_sh(box, "true"));
	EXPECT_EQ(1, box_counter(box, PBOX_COUNTER_TASKS));
}

TEST_F(sandbox, its_owner_alone_deletes_it)
{
	struct box *box = &self->box;
	struct pb_status status;
	struct record record;

	box->config.owned = true;
	record_start(&record, box->client);
	ASSERT_EQ(0, box_register(box));
	ASSERT_EQ(0, box_sh(box, "echo >/new"));

	EXPECT_EQ(-EPERM, pb_sandbox_del(self->other, box->name, NULL, &self->err));
	EXPECT_EQ(0, pb_sandbox_del(box->client, box->name, &status, &self->err));
	EXPECT_EQ(1, status.counters[PBOX_COUNTER_EXECS]);
	EXPECT_EQ(2, record.count);
}

INSIDE(change_pid_for_ever)
{
	while (fork() <= 0)
		;
	return 0;
}

TEST_F(sandbox, it_dies_with_its_owner)
{
	struct box *box = &self->box;
	struct pb_status status;
	struct record record;
	pid_t pid;

	box->config.owned = true;
	record_start(&record, self->other);
	ASSERT_EQ(0, pb_sandbox_new(self->other, &box->config, NULL, &self->err));
	pid = start_sleeper(box);
	box_call(box, "change_pid_for_ever", "-");
	ASSERT_TRUE(EVENTUALLY(box_counter(box, PBOX_COUNTER_EXECS) == 2));

	pb_client_close(self->other);
	self->other = NULL;
	EXPECT_EQ(128 + SIGKILL, box_wait(pid));
	EXPECT_EQ(0, box_wait_empty(box));
	EXPECT_TRUE(EVENTUALLY(pb_sandbox_get(box->client, box->name, &status, &self->err) == -ENOENT));
}

#define MANY	64

static int note_sandbox(const struct pb_status *status, void *arg)
{
	uint64_t *ids = arg;

	REQUIRE(ids[0] <= MANY && status->id > ids[1]);
	ids[1] = status->id;
	ids[0]++;
	return 0;
}

INSIDE(write_own_name)
{
	int fd = open("/name", O_WRONLY | O_CREAT | O_EXCL, 0644);

	return fd < 0 || write(fd, arg, strlen(arg)) < 0;
}

/* Enough for a dump of several messages. */
TEST_F_TIMEOUT(sandbox, many_at_once_keep_apart, 300)
{
	static struct box boxes[MANY];
	uint64_t dumped[2] = {};
	struct record listener;
	pid_t pids[MANY];
	int i;

	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, box_start(&boxes[i]));
	record_start(&listener, self->other);
	ASSERT_EQ(0, pb_listen(self->other, boxes[7].name, ~0ULL, &self->err));
	EXPECT_EQ(0, pb_sandbox_each(self->box.client, note_sandbox, dumped, &self->err));
	EXPECT_EQ(MANY, dumped[0]);

	for (i = 0; i < MANY; i++)
		pids[i] = box_call(&boxes[i], "write_own_name", "%s", boxes[i].name);
	for (i = 0; i < MANY; i++) {
		char path[PATH_MAX], name[PBOX_NAME_SIZE] = "";
		__autoclose int fd = -1;

		EXPECT_EQ(0, box_wait(pids[i]));
		snprintf(path, sizeof(path), "%.160s/name", boxes[i].upper);
		fd = open(path, O_RDONLY);
		EXPECT_LT(0, read(fd, name, sizeof(name) - 1));
		EXPECT_STREQ(boxes[i].name, name);
	}

	ASSERT_EQ(0, record_drain(&listener));
	ASSERT_EQ(2, listener.count);
	EXPECT_EQ(pids[7], listener.events[1].pid);
	for (i = 0; i < MANY; i++)
		EXPECT_EQ(0, box_destroy(&boxes[i]));
}

TEST_HARNESS_MAIN
