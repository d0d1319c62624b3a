// SPDX-License-Identifier: GPL-2.0
/* Tier 0: commands run on the host as they are, and are only recorded. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "session/alloc.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/keeper.h"
#include "telemetry/resource.h"

#define KEEPER_END_LIMIT	(60 * NSEC_PER_SEC)

/* session->box is a list of these.  One outlives its exec, as what that left running does. */
struct host_process {
	struct exec *exec;
	struct child keeper;
	int link;
	struct event *on_report;
	struct host_process *next;
};

static int host_ready(struct session *session, struct pb_error *err)
{
	return 0;
}

static int host_prepare(struct exec *exec, struct pb_error *err)
{
	__autofree char *self = xasprintf("%u:%u", geteuid(), getegid());
	__autoclose int root = open("/", O_PATH | O_CLOEXEC);
	const char *cwd = exec->config->cwd ?: ".", *user = exec->config->user ?: self;
	int ret = user_find(root, user, &exec->user, err);
	__autoclose int folder = -1;

	if (ret)
		return ret;
	if (geteuid() && (exec->user.uid != geteuid() || exec->user.gid != getegid()))
		return pb_fail(err, EPERM, "--user: only root can run a command as '%s'", user);
	folder = open(cwd, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder >= 0)
		exec->cwd = realpath(cwd, NULL);
	return exec->cwd ? 0 : pb_fail_errno(err, "--cwd: cannot start in %s", cwd);
}

static void on_report(evutil_socket_t fd, short what, void *arg)
{
	struct exec *exec = ((struct host_process *)arg)->exec;
	struct exec_end end = { .not_run = EXIT_SUPERVISOR };
	struct keeper_report report;

	if (read(fd, &report, sizeof(report)) != sizeof(report))
		pb_fail(&end.error, ESRCH, "the command's parent was killed; its end is unknown");
	else if (report.step == KEEPER_RAN)
		end = (struct exec_end){ .status = report.value };
	else if (report.step == KEEPER_EXEC)
		exec_cannot_run(exec, report.value, &end);
	else if (report.step == KEEPER_CHDIR)
		pb_fail(&end.error, report.value, "--cwd: cannot start in %s: %s", exec->cwd,
			strerror(report.value));
	else
		pb_fail(&end.error, report.value, "cannot start the command: %s",
			strerror(report.value));
	exec_ended(exec, &end);
}

static int host_launch(struct exec *exec, const int stdio[3], struct pb_error *err)
{
	struct session *session = exec->session;
	struct host_process *process;
	int link[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link))
		return pb_fail_errno(err, "cannot start the command");
	pid = fork();
	if (!pid)
		keeper_main(exec, stdio, link[1]);
	close_fd(&link[1]);
	if (pid < 0) {
		close_fd(&link[0]);
		return pb_fail_errno(err, "cannot start the command");
	}

	process = xnew(struct host_process);
	process->exec = exec;
	process->link = link[0];
	process->on_report = must(event_new(session->loop->base, link[0], EV_READ, on_report,
					    process));
	event_add(process->on_report, NULL);
	loop_watch(session->loop, &process->keeper, pid);
	process->next = session->box;
	session->box = process;
	exec->process = process;
	exec_started(exec);
	return 0;
}

static void host_signal(struct exec *exec, int number)
{
	const struct host_process *process = exec->process;
	unsigned char byte = number;

	send(process->link, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void host_forget(struct exec *exec)
{
	struct host_process *process = exec->process;

	if (process)
		event_drop(&process->on_report);
}

static bool host_settle(struct session *session, uint64_t deadline)
{
	return true;
}

static int host_stop(struct session *session, struct pb_error *err)
{
	struct guarantees *all = &session->guarantees;
	struct usage_total total = {};

	session->resource_measured = true;
	for (struct host_process *process = session->box; process; process = process->next) {
		event_drop(&process->on_report);
		close_fd(&process->link);
		if (!loop_wait_child(session->loop, &process->keeper, KEEPER_END_LIMIT))
			return pb_fail(err, EBUSY, "the command's processes do not end");
		usage_add(&total, &process->keeper.usage);
		if (process->keeper.status)
			session->resource_measured = false;
	}
	if (!session->resource_measured)
		keeper_kill_orphans();
	session->resource = resource_from_usage(session->resource_measured ? &total : NULL);

	guarantee_set(all, GUARANTEE_FILES, false, "Tier 0 has the host's files");
	guarantee_set(all, GUARANTEE_CLOCK, false, "Tier 0 has the host's clock");
	guarantee_set(all, GUARANTEE_SENDS, false, "Tier 0 has the host's network");
	guarantee_set(all, GUARANTEE_GUARD, false, "Tier 0 has no boundary to watch");
	guarantee_set(all, GUARANTEE_SUT_INSIDE, false, "Tier 0 has no sandbox");
	guarantee_set(all, GUARANTEE_NO_LOST_EVENTS, true,
		      "Tier 0 records commands, input and output; no programs, files or sends");
	return 0;
}

static void host_release(struct session *session)
{
	for (struct host_process *process; (process = session->box); free(process)) {
		session->box = process->next;
		event_drop(&process->on_report);
		close_fd(&process->link);
		loop_unwatch(&process->keeper);
	}
}

const struct tier tier_host = {
	.check = host_ready,
	.start = host_ready,
	.prepare = host_prepare,
	.launch = host_launch,
	.signal = host_signal,
	.forget = host_forget,
	.settle = host_settle,
	.stop = host_stop,
	.release = host_release,
};
