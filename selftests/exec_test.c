// SPDX-License-Identifier: GPL-2.0
/* A task's first exec moves it into its sandbox, and every exec is reported. */
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "harness.h"

#include "events.h"

#define MARK	"/etc/pbox-exec-test"

static char *const write_mark[] = { "/bin/sh", "-c", "echo inside >" MARK, NULL };

FIXTURE(exec) {
	struct box box;
	struct record record;
};

FIXTURE_SETUP(exec)
{
	ASSERT_EQ(0, record_start_box(&self->record, &self->box));
}

FIXTURE_TEARDOWN(exec)
{
	unlink(MARK);
	EXPECT_EQ(0, box_destroy(&self->box));
}

static bool mark_is_in_overlay_alone(const struct box *box)
{
	return access(MARK, F_OK) && !box_sh(NULL, "grep -qx inside %s" MARK, box->upper);
}

static int move_shell_in(const struct box *box)
{
	return box_sh(NULL, "echo $$ >%s/cgroup.procs && exec sh -c 'echo inside >" MARK "'",
		      box->cgroup);
}

TEST(without_pbox_a_moved_shell_writes_to_the_host)
{
	struct box box;

	ASSERT_EQ(0, box_prepare(&box));
	EXPECT_EQ(0, move_shell_in(&box));
	EXPECT_EQ(0, unlink(MARK));
	EXPECT_EQ(0, box_destroy(&box));
}

TEST_F(exec, a_moved_shell_writes_to_the_overlay)
{
	EXPECT_EQ(0, move_shell_in(&self->box));
	EXPECT_TRUE(mark_is_in_overlay_alone(&self->box));
}

TEST_F(exec, before_its_exec_a_moved_shell_cannot_write)
{
	EXPECT_NE(0, box_sh(NULL, "exec 2>/dev/null; echo $$ >%s/cgroup.procs; echo >" MARK,
			    self->box.cgroup));
	EXPECT_EQ(-1, access(MARK, F_OK));
	EXPECT_LT(0, box_counter(&self->box, PBOX_COUNTER_FILES_DENIED));
}

TEST_F(exec, a_cgroup_below_the_sandbox_is_in_it)
{
	struct box below = self->box;

	strcat(below.cgroup, "/a/b");
	ASSERT_EQ(0, box_sh(NULL, "mkdir -p %s", below.cgroup));
	EXPECT_EQ(0, move_shell_in(&below));
	EXPECT_TRUE(mark_is_in_overlay_alone(&self->box));
	EXPECT_EQ(0, box_sh(NULL, "cd %s && rmdir -p a/b", self->box.cgroup));
}

static ino_t namespace_of(pid_t pid, const char *type)
{
	struct stat st;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, type);
	REQUIRE(!stat(path, &st));
	return st.st_ino;
}

static unsigned int namespaces_shared(pid_t pid, pid_t other)
{
	static const char *const types[] = { "mnt", "net", "uts", "ipc" };
	unsigned int i, same = 0;

	for (i = 0; i < ARRAY_SIZE(types); i++)
		same += namespace_of(pid, types[i]) == namespace_of(other, types[i]);
	return same;
}

INSIDE(say_so_and_wait)
{
	REQUIRE(write(atoi(arg), "", 1) == 1);
	return pause();
}

TEST_F(exec, enters_every_namespace)
{
	int ready[2];
	char byte;
	pid_t pid;

	ASSERT_EQ(0, pipe(ready));
	pid = box_call(&self->box, "say_so_and_wait", "%d", ready[1]);
	close(ready[1]);
	ASSERT_EQ(1, read(ready[0], &byte, 1));

	EXPECT_EQ(0, namespaces_shared(getpid(), self->box.keeper));
	EXPECT_EQ(4, namespaces_shared(pid, self->box.keeper));
	EXPECT_NE(namespace_of(getpid(), "time"), namespace_of(pid, "time"));
}

TEST_F(exec, keeps_the_working_folder_by_name)
{
	ASSERT_EQ(0, chdir("/etc"));
	EXPECT_EQ(0, box_sh(&self->box, "echo inside >pbox-exec-test"));
	EXPECT_TRUE(mark_is_in_overlay_alone(&self->box));

	ASSERT_EQ(0, chdir(self->box.cgroup));
	EXPECT_EQ(0, box_sh(&self->box, "test \"$(pwd -P)\" = /"));
}

TEST_F(exec, looks_the_program_up_in_the_overlay)
{
	ASSERT_EQ(0, box_sh(&self->box, "cp /bin/true " MARK));
	EXPECT_EQ(0, box_wait(box_spawn(&self->box, (const char *const []){ MARK, NULL })));
}

#define OWN_FD	9

INSIDE(be_itself)
{
	return 0;
}

/* Returns the status of what ran, or the errno of the exec. */
static int run_itself_as(const struct box *box, const char *name)
{
	pid_t pid = fork();

	if (pid)
		return box_wait(pid);
	REQUIRE(dup2(open("/proc/self/exe", O_PATH), OWN_FD) == OWN_FD);
	REQUIRE(!box || !box_join(box));
	execl(name, INSIDE_MARK, "be_itself", "-", NULL);
	_exit(errno);
}

TEST_F(exec, a_moved_program_cannot_run_itself_by_name)
{
	static const char *const names[] = {
		"/proc/self/exe", "/proc/self/fd/9", "/proc/thread-self//exe", "/dev/fd/9",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		EXPECT_EQ(0, run_itself_as(NULL, names[i]))
			TH_LOG("%s", names[i]);
		EXPECT_EQ(EACCES, run_itself_as(&self->box, names[i]))
			TH_LOG("%s", names[i]);
	}
	/* A task that has entered may. */
	EXPECT_EQ(77, box_sh(&self->box, "exec /proc/self/exe -c 'exit 77'"));
}

TEST_F(exec, does_not_move_a_descendant_again)
{
	EXPECT_EQ(0, box_sh(&self->box, "unshare -u sh -c 'hostname new; test $(hostname) = new'"));
}

static void *exec_from_thread(void *unused)
{
	execv(write_mark[0], write_mark);
	_exit(127);
}

TEST_F(exec, moves_a_process_with_threads)
{
	pid_t pid = fork();
	pthread_t thread;

	if (!pid) {
		REQUIRE(!box_join(&self->box));
		REQUIRE(!pthread_create(&thread, NULL, exec_from_thread, NULL));
		pthread_join(thread, NULL);
		_exit(1);
	}
	EXPECT_EQ(0, box_wait(pid));
	EXPECT_TRUE(mark_is_in_overlay_alone(&self->box));
}

TEST_F(exec, moves_a_vfork_child)
{
	pid_t pid = fork();

	if (!pid) {
		REQUIRE(!box_join(&self->box));
		REQUIRE(!posix_spawn(&pid, write_mark[0], NULL, NULL, write_mark, environ));
		_exit(box_wait(pid));
	}
	EXPECT_EQ(0, box_wait(pid));
	EXPECT_TRUE(mark_is_in_overlay_alone(&self->box));
}

TEST_F(exec, leaves_the_root_of_a_task_that_shared_it)
{
	pid_t pid = syscall(SYS_clone, CLONE_FS | SIGCHLD, 0, 0, 0, 0);

	if (!pid) {
		REQUIRE(!box_join(&self->box));
		exec_from_thread(NULL);
	}
	EXPECT_EQ(0, box_wait(pid));
	EXPECT_TRUE(mark_is_in_overlay_alone(&self->box));
}

TEST_F(exec, undoes_semaphores_on_leaving_their_namespace)
{
	int id = semget(IPC_PRIVATE, 1, 0600);
	pid_t pid = fork();

	if (!pid) {
		REQUIRE(!semop(id, &(struct sembuf){ .sem_op = 1, .sem_flg = SEM_UNDO }, 1));
		REQUIRE(!box_join(&self->box));
		exec_from_thread(NULL);
	}
	EXPECT_EQ(0, box_wait(pid));
	EXPECT_EQ(0, semctl(id, 0, GETVAL));
	EXPECT_EQ(0, semctl(id, 0, IPC_RMID));
}

TEST_F(exec, counts_tasks_until_an_exec_succeeds)
{
	struct box *box = &self->box;
	int go[2], done[2];
	char byte;
	pid_t pid;

	ASSERT_EQ(0, pipe(go) || pipe(done));
	pid = fork();
	if (!pid) {
		REQUIRE(!box_join(box));
		execl("/no/such/program", "none", NULL);
		REQUIRE(write(done[1], "", 1) == 1 && read(go[0], &byte, 1) == 1);
		execl("/bin/sleep", "sleep", "1000", NULL);
		_exit(127);
	}

	ASSERT_EQ(1, read(done[0], &byte, 1));
	EXPECT_EQ(1, box_counter(box, PBOX_COUNTER_TASKS));
	EXPECT_EQ(1, box_counter(box, PBOX_COUNTER_TASKS_BEFORE_EXEC));
	EXPECT_EQ(0, box_counter(box, PBOX_COUNTER_EXECS));

	ASSERT_EQ(1, write(go[1], "", 1));
	EXPECT_TRUE(EVENTUALLY(box_counter(box, PBOX_COUNTER_EXECS) == 1));
	EXPECT_EQ(1, box_counter(box, PBOX_COUNTER_TASKS));
	EXPECT_EQ(0, box_counter(box, PBOX_COUNTER_TASKS_BEFORE_EXEC));
}

TEST_F(exec, reports_the_program_and_its_arguments)
{
	static const char argv[] = "/usr/bin/true\0a b\0\0\033[2J\377";
	const struct seen *seen;
	pid_t pid;

	pid = box_spawn(&self->box,
			(const char *const []){ "/usr/bin/true", "a b", "", "\033[2J\377", NULL });
	ASSERT_EQ(0, box_wait(pid));
	ASSERT_EQ(0, record_drain(&self->record));
	ASSERT_EQ(1, self->record.count);

	seen = self->record.events;
	EXPECT_EQ(PBOX_EVENT_EXEC, seen->type);
	EXPECT_STREQ(self->box.name, seen->sandbox);
	EXPECT_STREQ("/usr/bin/true", seen->exe);
	EXPECT_EQ(pid, seen->pid);
	EXPECT_EQ(getpid(), seen->ppid);
	EXPECT_FALSE(seen->truncated);
	ASSERT_EQ(sizeof(argv), seen->data_len);
	EXPECT_EQ(0, memcmp(argv, seen->data, sizeof(argv)));
}

TEST_F(exec, reports_a_script_and_its_interpreter)
{
	const struct seen *seen;

	ASSERT_EQ(0, box_sh(&self->box, "echo '#!/usr/bin/true' >/script; chmod +x /script; /script"));
	ASSERT_EQ(0, record_drain(&self->record));
	seen = record_find(&self->record, PBOX_EVENT_EXEC, "/script");
	ASSERT_NE(NULL, seen);
	EXPECT_STREQ("/usr/bin/true", seen->exe);
}

TEST_F(exec, reports_both_users_of_a_setuid_program)
{
	const struct seen *seen;

	ASSERT_EQ(0, box_sh(&self->box, "install -m 4755 /bin/true /suid && setpriv --reuid 7 /suid"));
	ASSERT_EQ(0, record_drain(&self->record));
	seen = record_find(&self->record, PBOX_EVENT_EXEC, "/suid");
	ASSERT_NE(NULL, seen);
	EXPECT_EQ(7, seen->uid);
	EXPECT_EQ(0, seen->euid);
}

TEST_F(exec, says_when_the_arguments_are_cut)
{
	static char word[PBOX_ARGV_MAX];
	const size_t fits = PBOX_ARGV_MAX - sizeof("/bin/true") - 1;
	const char *const argv[] = { "/bin/true", word, NULL };
	unsigned int extra;

	for (extra = 0; extra < 2; extra++) {
		memset(word, 'x', fits + extra);
		ASSERT_EQ(0, box_wait(box_spawn(&self->box, argv)));
		ASSERT_EQ(0, record_drain(&self->record));
		ASSERT_EQ(extra + 1, self->record.count);
		EXPECT_EQ(PBOX_ARGV_MAX, self->record.events[extra].data_len);
		EXPECT_EQ(extra, self->record.events[extra].truncated);
	}
}

/* Both exit with the errno of their attempt on the cgroup that @arg is a descriptor of. */
INSIDE(clone_into)
{
	struct clone_args args = {
		.flags = CLONE_INTO_CGROUP, .cgroup = atoi(arg), .exit_signal = SIGCHLD,
	};
	pid_t pid = syscall(SYS_clone3, &args, sizeof(args));

	if (!pid)
		_exit(0);
	return pid < 0 ? errno : box_wait(pid);
}

INSIDE(move_into)
{
	int fd = openat(atoi(arg), "cgroup.procs", O_WRONLY);

	return fd < 0 || write(fd, "0", 1) < 0 ? errno : 0;
}

TEST_F(exec, nothing_leaves_the_cgroup)
{
	int top = open("/sys/fs/cgroup", O_RDONLY);

	EXPECT_EQ(0, box_wait(box_call(NULL, "clone_into", "%d", top)));
	EXPECT_EQ(0, box_wait(box_call(NULL, "move_into", "%d", top)));
	EXPECT_EQ(EPERM, box_wait(box_call(&self->box, "clone_into", "%d", top)));
	EXPECT_EQ(EROFS, box_wait(box_call(&self->box, "move_into", "%d", top)));
}

TEST_HARNESS_MAIN
