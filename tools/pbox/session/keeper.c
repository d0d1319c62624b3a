// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/keeper.h"
#include "tool/wasi.h"

#define LINK_FD	(ROLE_NOTES_FD + 1)

struct keeper {
	pid_t command;		/* 0 once it is reaped */
	int failures;		/* a pipe that closes on a successful exec */
	bool has_report;	/* that is yet to be sent */
	struct keeper_report report;
	pid_t spared_session;	/* children in it are not the command's; or -1 */
};

static _Noreturn void give_up(int fd, enum keeper_step step)
{
	struct keeper_report report = { step, errno };

	_exit(write(fd, &report, sizeof(report)) < 0);
}

static _Noreturn void run_command(const struct exec *exec, int failures)
{
	const struct user *user = &exec->user;
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	if (setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) ||
	    setrlimit(RLIMIT_NOFILE, &exec->session->loop->files) ||
	    (exec->request.tty && ioctl(STDIN_FILENO, TIOCSCTTY, 0)))
		give_up(failures, KEEPER_SET_UP);
	if (exec->config->user && !geteuid() &&
	    (setgroups(user->nr_groups, user->groups) || setgid(user->gid) || setuid(user->uid)))
		give_up(failures, KEEPER_SET_UP);
	if (chdir(exec->cwd))
		give_up(failures, KEEPER_CHDIR);
	if (exec->module && wasi_check_module(exec, open("/", O_PATH | O_CLOEXEC)))
		give_up(failures, KEEPER_EXEC);
	environ = exec->env;
	execvp(exec->argv[0], exec->argv);
	give_up(failures, KEEPER_EXEC);
}

/* Returns false if no child ended. */
static bool reap_one(struct keeper *keeper, int flags)
{
	struct keeper_report report = { .step = KEEPER_RAN };
	pid_t pid = waitpid(-1, &report.value, flags);

	if (pid > 0 && pid == keeper->command) {
		keeper->command = 0;
		if (read(keeper->failures, &report, sizeof(report)) < 0)
			report = (struct keeper_report){ KEEPER_SET_UP, errno };
		keeper->report = report;
		keeper->has_report = true;
	}
	return pid > 0;
}

static bool has_children(void)
{
	siginfo_t info;

	return !waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
}

static bool is_child(int proc, const char *name)
{
	__autofree char *path = xasprintf("%s/stat", name), *line = read_file(proc, path, 4096);
	const char *end = line ? strrchr(line, ')') : NULL;

	return end && strlen(end) > 4 && strtol(end + 4, NULL, 10) == getpid();
}

/* Only children: until they are reaped, their ids cannot pass to another process. */
static unsigned int kill_children(pid_t spared_session)
{
	__autoclosedir DIR *proc = opendir("/proc");
	unsigned int killed = 0;
	struct dirent *entry;

	while (proc && (entry = next_entry(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && is_child(dirfd(proc), entry->d_name) &&
		    getsid(pid) != spared_session && !kill(pid, SIGKILL))
			killed++;
	}
	return killed;
}

/* Each round of deaths makes children of the next generation. */
static void kill_tree(struct keeper *keeper)
{
	/* That is often all, and spares a search of /proc. */
	if (keeper->command && !kill(-keeper->command, SIGKILL)) {
		while (keeper->command && reap_one(keeper, 0))
			;
	}
	while (has_children() && kill_children(keeper->spared_session)) {
		for (int flags = 0; reap_one(keeper, flags);)
			flags = WNOHANG;
	}
}

/* A shell may leave children to the Supervisor, but no command can join their session. */
void keeper_kill_orphans(void)
{
	kill_tree(&(struct keeper){ .spared_session = getsid(0) });
}

/* Returns false when the link has closed. */
static bool obey(struct keeper *keeper)
{
	unsigned char number;

	if (read(LINK_FD, &number, 1) != 1)
		return false;
	if (number == SIGKILL)
		kill_tree(keeper);
	else if (keeper->command && kill(-keeper->command, number))
		kill(keeper->command, number);
	return true;
}

static void serve(struct keeper *keeper, int children)
{
	struct pollfd fds[] = { { LINK_FD, POLLIN, 0 }, { children, POLLIN, 0 } };
	struct signalfd_siginfo info;

	while (has_children() && (poll(fds, ARRAY_SIZE(fds), -1) >= 0 || errno == EINTR)) {
		if (read(children, &info, sizeof(info)) > 0) {
			while (reap_one(keeper, WNOHANG))
				;
		}
		if (fds[0].revents && !obey(keeper))
			return;
		/* Not from reap_one(): a tree that is being killed is reported once it is gone. */
		if (keeper->has_report)
			send(LINK_FD, &keeper->report, sizeof(keeper->report), MSG_NOSIGNAL);
		keeper->has_report = false;
	}
}

/* Each by way of a higher number, as it may lie where the other is to go. */
static bool place_channels(int link, int notes)
{
	int high_link = fcntl(link, F_DUPFD_CLOEXEC, LINK_FD + 1);
	int high_notes = notes < 0 ? -1 : fcntl(notes, F_DUPFD_CLOEXEC, LINK_FD + 1);

	if (high_link < 0 || (notes >= 0 && high_notes < 0) ||
	    dup3(high_link, LINK_FD, O_CLOEXEC) < 0)
		return false;
	close(ROLE_NOTES_FD);
	if (notes >= 0 && dup2(high_notes, ROLE_NOTES_FD) < 0)
		give_up(LINK_FD, KEEPER_SET_UP);
	return true;
}

void keeper_main(const struct exec *exec, const int stdio[3], int link)
{
	struct keeper keeper;
	int failures[2], children;
	sigset_t set;

	/* The Supervisor's own 0 to 2 are open, so every one of these lies above them. */
	for (int fd = 0; fd < 3; fd++) {
		if (dup2(stdio[fd], fd) < 0)
			give_up(link, KEEPER_SET_UP);
	}
	if (!place_channels(link, exec->notes))
		give_up(link, KEEPER_SET_UP);
	closefrom(LINK_FD + 1);

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	children = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (children < 0 || setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) ||
	    pipe2(failures, O_CLOEXEC))
		give_up(LINK_FD, KEEPER_SET_UP);

	keeper = (struct keeper){ .command = fork(), .failures = failures[0], .spared_session = -1 };
	if (keeper.command < 0)
		give_up(LINK_FD, KEEPER_SET_UP);
	if (!keeper.command)
		run_command(exec, failures[1]);
	close(failures[1]);
	for (int fd = 0; fd < 3; fd++)
		close(fd);
	if (exec->notes >= 0)
		close(ROLE_NOTES_FD);

	serve(&keeper, children);
	kill_tree(&keeper);
	_exit(0);
}
