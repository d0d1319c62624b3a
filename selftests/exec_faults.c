// SPDX-License-Identifier: GPL-2.0
/* A first exec that meets a fault runs its program wholly inside the sandbox, or not at all. */
#include <elf.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "harness.h"
#include "fault.h"
#include "knob.h"
#include "lineage.h"

#define PROGRAM		"/run/stop"
#define LOAD_ADDRESS	0x400000

/* A program with no loader and no libc, each of which would bring hundreds of allocations. */
struct program {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	uint8_t code[24];
};

static const struct program stop_program = {
	.header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_entry = LOAD_ADDRESS + offsetof(struct program, code),
		.e_phoff = offsetof(struct program, segment),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
	},
	.segment = {
		.p_type = PT_LOAD,
		.p_flags = PF_R | PF_X,
		.p_vaddr = LOAD_ADDRESS,
		.p_filesz = sizeof(struct program),
		.p_memsz = sizeof(struct program),
	},
	.code = {
		0xb8, SYS_getpid, 0, 0, 0,	/* mov $SYS_getpid, %eax */
		0x0f, 0x05,			/* syscall */
		0x89, 0xc7,			/* mov %eax, %edi */
		0xbe, SIGSTOP, 0, 0, 0,		/* mov $SIGSTOP, %esi */
		0xb8, SYS_kill, 0, 0, 0,	/* mov $SYS_kill, %eax */
		0x0f, 0x05,			/* syscall */
	},
};

FIXTURE(exec) {
	struct box box;
};

FIXTURE_SETUP(exec)
{
	__autoclose int fd = -1;
	char path[64];

	ASSERT_EQ(0, box_prepare(&self->box));
	self->box.config.seed = test_seed.bytes;
	fault_watch(&self->box);
	ASSERT_EQ(0, box_register(&self->box));
	snprintf(path, sizeof(path), "/proc/%d/root" PROGRAM, self->box.keeper);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0755);
	ASSERT_EQ(sizeof(stop_program), write(fd, &stop_program, sizeof(stop_program)));
}

FIXTURE_TEARDOWN(exec)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

static const char *in_proc(pid_t pid, const char *file)
{
	static char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	return path;
}

static ino_t namespace_of(pid_t pid, const char *file)
{
	struct stat st;

	REQUIRE(!stat(in_proc(pid, file), &st));
	return st.st_ino;
}

static bool has_at_random(pid_t pid, struct key key)
{
	__autoclose int vector = open(in_proc(pid, "auxv"), O_RDONLY);
	__autoclose int memory = open(in_proc(pid, "mem"), O_RDONLY);
	uint8_t bytes[AT_RANDOM_SIZE];
	Elf64_auxv_t entry;

	do {
		REQUIRE(read(vector, &entry, sizeof(entry)) == sizeof(entry));
	} while (entry.a_type != AT_RANDOM);
	REQUIRE(pread(memory, bytes, sizeof(bytes), entry.a_un.a_val) == sizeof(bytes));
	return is_at_random(key, bytes);
}

/* Returns once the program has stopped itself, or the process has ended without being reaped. */
static pid_t try_exec(const struct box *box, struct walk *walk)
{
	struct clone_args args = {
		.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = box->config.cgroup_fd,
	};
	pid_t pid = syscall(SYS_clone3, &args, sizeof(args));
	siginfo_t info;
	char text[16];

	if (!pid) {
		kill(getpid(), SIGSTOP);
		execve(PROGRAM, (char *const []){ "stop", NULL }, NULL);
		_exit(1);
	}
	REQUIRE(pid > 0 && !waitid(P_PID, pid, &info, WSTOPPED));
	snprintf(text, sizeof(text), "%u", walk->nth);
	REQUIRE(!knob_write(in_proc(pid, "fail-nth"), text) && !kill(pid, SIGCONT));
	REQUIRE(!waitid(P_PID, pid, &info, WSTOPPED | WEXITED | WNOWAIT));
	REQUIRE(!knob_read(in_proc(pid, "fail-nth"), text, sizeof(text)));
	walk->fired = walk->nth && text[0] == '0';
	walk->failed = info.si_code != CLD_STOPPED;
	return pid;
}

TEST_F_TIMEOUT(exec, a_program_that_runs_is_inside_and_reported, FAULT_TIMEOUT)
{
	static const char *const entered[] = { "ns/mnt", "ns/net", "ns/uts", "ns/ipc" };
	struct box *box = &self->box;
	struct walk walk = {};
	struct news news = {};
	unsigned int i, lost = 0;
	char maps[4096], number[16];
	pid_t pid;

	while (walk_next(&walk, "the first exec")) {
		snprintf(number, sizeof(number), "%u", walk.serial);
		ASSERT_EQ(0, setxattr(box->cgroup, PBOX_COMMAND_XATTR, number, strlen(number), 0));
		pid = try_exec(box, &walk);
		fault_look(box, &news);
		EXPECT_TRUE(news_tell(&news, PBOX_EVENT_EXEC, news.rises[PBOX_COUNTER_EXECS]));
		lost += news.rises[PBOX_COUNTER_EVENTS_LOST];
		if (!walk.failed) {
			EXPECT_EQ(1, news.rises[PBOX_COUNTER_EXECS]);
			EXPECT_EQ(0, news.status.counters[PBOX_COUNTER_TASKS_BEFORE_EXEC]);
			for (i = 0; i < ARRAY_SIZE(entered); i++)
				EXPECT_EQ(namespace_of(box->keeper, entered[i]),
					  namespace_of(pid, entered[i]));
			EXPECT_NE(namespace_of(getpid(), "ns/time"), namespace_of(pid, "ns/time"));
			ASSERT_EQ(0, knob_read(in_proc(pid, "maps"), maps, sizeof(maps)));
			EXPECT_TRUE(strstr(maps, "[vvar]") && strstr(maps, "[vdso]"));
			EXPECT_TRUE(has_at_random(pid, derive(test_seed, "command", walk.serial)));
		}
		kill(pid, SIGKILL);
		box_wait(pid);
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
	EXPECT_LT(0, lost);
}

FAULT_HARNESS_MAIN
