// SPDX-License-Identifier: GPL-2.0
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "session/fs.h"
#include "vm/warden.h"

/* With a name and a session of its own, what is aimed at the Supervisor misses it. */
static void detach(void)
{
	prctl(PR_SET_NAME, "pbox-warden");
	setsid();
	closefrom(0);
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (open("/dev/null", O_RDWR) < 0)
			_exit(EXIT_FAILURE);
	}
	if (chdir("/"))
		_exit(EXIT_FAILURE);
}

static void await_unlocked(const char *path)
{
	__autoclose int fd = open(path, O_RDONLY);

	while (fd >= 0 && flock(fd, LOCK_SH) && errno == EINTR)
		;
}

int warden_start(struct child *warden, struct loop *loop, char *const *locked,
		 void (*mend)(const void *arg), const void *arg, struct pb_error *err)
{
	__autoclose int detached = -1;
	int ends[2];
	pid_t pid;
	char byte;

	if (pipe2(ends, O_CLOEXEC))
		return pb_fail_errno(err, "cannot start a warden for the hardware");
	detached = ends[0];
	pid = fork();
	if (!pid) {
		detach();
		for (; *locked; locked++)
			await_unlocked(*locked);
		mend(arg);
		_exit(EXIT_SUCCESS);
	}
	close_fd(&ends[1]);
	if (pid < 0)
		return pb_fail_errno(err, "cannot start a warden for the hardware");
	loop_watch(loop, warden, pid);
	/* Until then it shares the caller's locks, and would die with its process group. */
	while (read(detached, &byte, 1) < 0 && errno == EINTR)
		;
	return 0;
}

void warden_dismiss(struct child *warden)
{
	if (!warden->running)
		return;
	loop_unwatch(warden);
	kill(warden->pid, SIGKILL);
	waitpid(warden->pid, NULL, 0);
}
