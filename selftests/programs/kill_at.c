// SPDX-License-Identifier: GPL-2.0
/*
 * kill_at CALL N COMMAND...: kills the command just before its Nth use of that
 * system call, and exits 137; or exits as the command does.  A CALL of "any"
 * counts all that are listed here.  Other calls cost nothing, as they would
 * under strace.
 */
#define _GNU_SOURCE
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define CALL(name)	{ #name, SYS_##name }

static const struct {
	const char *name;
	unsigned int number;
} calls[] = {
	CALL(chmod), CALL(copy_file_range), CALL(fchownat), CALL(fremovexattr), CALL(fsetxattr),
	CALL(fsync), CALL(ftruncate), CALL(linkat), CALL(mkdirat), CALL(mknodat), CALL(removexattr),
	CALL(renameat), CALL(renameat2), CALL(setxattr), CALL(symlinkat), CALL(syncfs),
	CALL(unlinkat), CALL(utimensat),
};

static int listen_to(const char *name)
{
	struct sock_filter code[2 * ARRAY_SIZE(calls) + 2] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	struct sock_fprog program = { 1, code };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (strcmp(name, "any") && strcmp(name, calls[i].name))
			continue;
		code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ,
								   calls[i].number, 0, 1);
		code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF);
	}
	if (program.len == 1)
		errx(2, "no call '%s'", name);
	code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
		       &program);
}

int main(int argc, char **argv)
{
	struct pollfd fds[2] = { { .events = POLLIN }, { .events = POLLIN } };
	int left, status;
	pid_t pid;

	if (argc < 4)
		errx(2, "usage: kill_at CALL N COMMAND...");
	left = atoi(argv[2]);
	fds[0].fd = listen_to(argv[1]);
	pid = fds[0].fd < 0 ? -1 : fork();
	if (!pid) {
		execvp(argv[3], argv + 3);
		err(127, "%s", argv[3]);
	}
	fds[1].fd = syscall(SYS_pidfd_open, pid, 0);
	if (fds[1].fd < 0)
		err(2, "cannot start %s", argv[3]);
	while (poll(fds, 2, -1) > 0 && !fds[1].revents) {
		struct seccomp_notif_resp answer = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
		struct seccomp_notif call = {};

		if (ioctl(fds[0].fd, SECCOMP_IOCTL_NOTIF_RECV, &call))
			continue;
		answer.id = call.id;
		if (!--left)
			kill(pid, SIGKILL);
		else
			ioctl(fds[0].fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
	if (waitpid(pid, &status, 0) < 0)
		err(2, "cannot wait");
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
