// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "box.h"
#include "moment.h"

#define SYSCALL_STOP	(SIGTRAP | 0x80)
#define OPTIONS		(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)

static bool is_step(long call, const uint64_t args[6])
{
	static const long steps[] = {
		SYS_bind, SYS_clone, SYS_clone3, SYS_execve, SYS_execveat, SYS_exit_group,
		SYS_flock, SYS_fsetxattr, SYS_fsync, SYS_ioctl, SYS_kill, SYS_link, SYS_linkat,
		SYS_mkdir, SYS_mkdirat, SYS_mknodat, SYS_mount, SYS_move_mount, SYS_poll,
		SYS_rename, SYS_renameat, SYS_renameat2, SYS_rmdir, SYS_sendmsg, SYS_sendto,
		SYS_setns, SYS_symlinkat, SYS_umount2, SYS_unlink, SYS_unlinkat, SYS_unshare,
		SYS_write, SYS_writev,
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (call == steps[i])
			return true;
	return call == SYS_openat && args[2] & O_CREAT;
}

static pid_t start_traced(void (*become)(const char *const argv[]), const char *const argv[])
{
	pid_t pid = fork();

	if (!pid) {
		/* The leak checker of a sanitized build cannot work under ptrace. */
		setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
		REQUIRE(!ptrace(PTRACE_TRACEME, 0, 0, 0));
		become(argv);
	}
	REQUIRE(waitpid(pid, NULL, 0) == pid);
	REQUIRE(!ptrace(PTRACE_SETOPTIONS, pid, 0, OPTIONS | PTRACE_O_TRACEFORK));
	REQUIRE(!ptrace(PTRACE_SYSCALL, pid, 0, 0));
	return pid;
}

/* Counts @left down, and says whether this call of @pid is the moment. */
static bool has_come(struct moment *left, pid_t pid, bool is_program, struct fate *fate)
{
	struct __ptrace_syscall_info info;
	bool step;

	if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(info), &info) <= 0 ||
	    info.op != PTRACE_SYSCALL_INFO_ENTRY)
		return false;
	step = is_step(info.entry.nr, info.entry.args);
	fate->steps += step;
	if (left->count)
		return is_program && info.entry.nr == left->call && !--left->count &&
		       !left->steps;
	return step && left->steps && !--left->steps;
}

static struct fate trace(pid_t program, struct moment left)
{
	struct fate fate = {};
	int status, signal;
	pid_t pid;

	for (;;) {
		pid = waitpid(-1, &status, __WALL);
		REQUIRE(pid > 0);
		if (pid == program && !WIFSTOPPED(status))
			break;
		if (!WIFSTOPPED(status) || fate.killed)
			continue;

		signal = WSTOPSIG(status);
		if (signal == SYSCALL_STOP && has_come(&left, pid, pid == program, &fate)) {
			fate.killed = true;
			kill(program, SIGKILL);
			continue;
		}
		/* A new child stops once, and has its parent's options. */
		if (signal == SIGSTOP && pid != program)
			ptrace(PTRACE_SETOPTIONS, pid, 0, OPTIONS);
		if (signal == SIGSTOP || signal == SIGTRAP || signal == SYSCALL_STOP)
			signal = 0;
		ptrace(PTRACE_SYSCALL, pid, 0, signal);
	}
	fate.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return fate;
}

/* The tracer is a process of its own, since its exit lets go of every child at once. */
struct fate moment_run(struct moment moment, void (*become)(const char *const argv[]),
		       const char *const argv[])
{
	struct fate fate;
	int result[2];
	pid_t tracer;

	REQUIRE(!pipe2(result, O_CLOEXEC));
	tracer = fork();
	if (!tracer) {
		fate = trace(start_traced(become, argv), moment);
		_exit(write(result[1], &fate, sizeof(fate)) < 0);
	}
	close(result[1]);
	REQUIRE(!box_wait(tracer) && read(result[0], &fate, sizeof(fate)) == sizeof(fate));
	close(result[0]);
	return fate;
}
