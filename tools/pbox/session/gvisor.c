// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>

#include "session/fs.h"
#include "session/gvisor.h"

int gvisor_check(struct config *config, struct pb_error *err)
{
	if (config->net != PBOX_NET_OFF || config->nr_rules)
		return pb_fail_usage(err, "sends cannot be held under gVisor; %s",
				     "give --net off, and no --allow or --deny");
	if (config->network)
		return pb_fail_usage(err, "gVisor cannot join a private network; drop --network");
	if (config->start_given || config->resolution_given)
		return pb_fail_usage(err, "gVisor has a clock of its own; drop --clock-%s",
				     config->start_given ? "start" : "resolution");
	if (config->seed_given || config->pause_on_hold)
		return pb_fail_usage(err, "gVisor has its own clock and random bytes; drop --%s",
				     config->seed_given ? "seed" : "pause-on-hold");
	config->has_seed = false;
	return 0;
}

/* It keeps nothing else open, since a session is live for as long as its lock is held. */
static _Noreturn void watch(int lifeline, int killer)
{
	char byte;

	killer = fcntl(killer, F_DUPFD, STDERR_FILENO + 1);
	if (killer < 0 || setsid() < 0 || dup2(lifeline, 0) < 0 || dup2(killer, 1) < 0)
		_exit(EXIT_FAILURE);
	closefrom(2);
	while (read(0, &byte, 1) < 0 && errno == EINTR)
		;
	_exit(write(1, "1", 1) != 1);
}

int gvisor_watch(int cgroup, struct pb_error *err)
{
	__autoclose int killer = openat(cgroup, "cgroup.kill", O_WRONLY | O_CLOEXEC);
	int lifeline[2];
	pid_t pid;

	if (killer < 0 || pipe2(lifeline, O_CLOEXEC))
		return pb_fail_errno(err, "cannot tie the sandbox to its Supervisor");
	pid = fork();
	if (!pid)
		watch(lifeline[0], killer);
	close_fd(&lifeline[0]);
	if (pid > 0)
		return lifeline[1];
	close_fd(&lifeline[1]);
	return pb_fail_errno(err, "cannot tie the sandbox to its Supervisor");
}
