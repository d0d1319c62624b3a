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
#include "tool/wasi.h"

#define KEEPER_END_LIMIT	(60 * NSEC_PER_SEC)

/* It lasts as long as its exec or its keeper, which stays with what the command left running. */
struct host_process {
	LIST_ENTRY(host_process) entry;
	struct host *host;
	struct exec *exec;
	enum pbox_role_id role;
	struct child keeper;
	int link;
	struct event *on_report;
};

/* session->box at Tier 0 */
struct host {
	LIST_HEAD(, host_process) processes;
	struct usage_total total;	/* of the keepers that have ended */
	struct usage_total of_role[__PBOX_ROLE_COUNT];
	bool used[__PBOX_ROLE_COUNT];
	bool keeper_killed;
};

static int host_check(struct session *session, struct pb_error *err)
{
	session->box = xnew(struct host);
	return 0;
}

static int fail_homeless(struct pb_error *err)
{
	return pb_fail(err, ENOENT, "the current folder is gone; change to another");
}

/* The session's --cwd starts from its maker's folder, not from each caller's. */
static int host_start(struct session *session, struct pb_error *err)
{
	struct exec_config *config = &session->config->exec;
	__autofree char *here = NULL, *relative = NULL;

	if (!config->cwd || *config->cwd == '/')
		return 0;
	here = getcwd(NULL, 0);
	if (!here)
		return fail_homeless(err);
	relative = config->cwd;
	config->cwd = path_join(here, relative);
	return 0;
}

static int host_prepare(struct exec *exec, struct pb_error *err)
{
	__autofree char *self = xasprintf("%u:%u", geteuid(), getegid());
	__autoclose int root = open("/", O_PATH | O_CLOEXEC);
	const char *cwd = exec->config->cwd ?: "", *user = exec->config->user ?: self;
	int ret = user_find(root, user, &exec->user, err);
	__autoclose int folder = -1;

	if (ret)
		return ret;
	if (geteuid() && (exec->user.uid != geteuid() || exec->user.gid != getegid()))
		return pb_fail(err, EPERM, "--user: only root can run a command as '%s'", user);
	/* It would start from the Supervisor's own, which may be "/". */
	if (*cwd != '/')
		return fail_homeless(err);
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
	ssize_t got = read(fd, &report, sizeof(report));

	/* A keeper that left a signal unread resets the link, and that error comes first. */
	if (got < 0 && errno == ECONNRESET)
		got = read(fd, &report, sizeof(report));
	if (got != sizeof(report))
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

static void free_process(struct host_process *process)
{
	LIST_REMOVE(process, entry);
	close_fd(&process->link);
	loop_unwatch(&process->keeper);
	free(process);
}

static void on_keeper_end(struct child *keeper)
{
	struct host_process *process = container_of(keeper, struct host_process, keeper);

	usage_add(&process->host->total, &keeper->usage);
	usage_add(&process->host->of_role[process->role], &keeper->usage);
	process->host->keeper_killed |= keeper->status != 0;
	if (!process->exec)
		free_process(process);
}

static int start_keeper(struct exec *exec, const int stdio[3], struct pb_error *err)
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
	process->host = session->box;
	process->exec = exec;
	process->role = exec->request.role;
	process->host->used[process->role] = true;
	process->link = link[0];
	process->keeper.ended = on_keeper_end;
	process->on_report = must(event_new(session->loop->base, link[0], EV_READ, on_report,
					    process));
	event_add(process->on_report, NULL);
	loop_watch(session->loop, &process->keeper, pid);
	LIST_INSERT_HEAD(&process->host->processes, process, entry);
	exec->process = process;
	exec_started(exec);
	return 0;
}

static int host_launch(struct exec *exec, const int stdio[3], struct pb_error *err)
{
	__autoclose int root = wasi_wanted(exec) ? open("/", O_PATH | O_CLOEXEC) : -1;
	int master, ret;

	wasi_wrap(exec);
	if (exec->module && wasi_check_dirs(exec, root, err))
		return -err->code;
	if (stdio)
		return start_keeper(exec, stdio, err);
	master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (master < 0 || unlockpt(master)) {
		close_fd(&master);
		return pb_fail_errno(err, "--tty: cannot make a terminal");
	}
	ret = exec_take_terminal(exec, master, exec->user.uid, err);
	return ret ?: start_keeper(exec, (int[]){ exec->slave, exec->slave, exec->slave }, err);
}

/* The command may have stopped its parent, which would then kill nothing. */
static void wake_keeper(const struct host_process *process)
{
	if (process->keeper.running)
		kill(process->keeper.pid, SIGCONT);
}

static void host_signal(struct exec *exec, int number)
{
	const struct host_process *process = exec->process;
	unsigned char byte = number;

	send(process->link, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	wake_keeper(process);
}

static void host_forget(struct exec *exec)
{
	struct host_process *process = exec->process;

	if (!process)
		return;
	event_drop(&process->on_report);
	process->exec = NULL;
	if (!process->keeper.running)
		free_process(process);
}

static bool host_settle(struct session *session, uint64_t deadline)
{
	return true;
}

static void account_for_roles(struct session *session, const struct host *host)
{
	for (enum pbox_role_id role = 0; role < __PBOX_ROLE_COUNT; role++) {
		const struct usage_total *usage = host->keeper_killed ? NULL : &host->of_role[role];

		if (role != PBOX_ROLE_SUT && !host->used[role])
			continue;
		role_add_figures(session->resource, role, resource_from_usage(usage));
		guarantee_set(&session->guarantees, role_kinds[role].guarantee, false,
			      "Tier 0 has no sandbox");
	}
}

static int host_stop(struct session *session, struct pb_error *err)
{
	uint64_t deadline = now_monotonic() + KEEPER_END_LIMIT;
	struct guarantees *all = &session->guarantees;
	struct host *host = session->box;
	struct host_process *process;

	for (process = LIST_FIRST(&host->processes); process; process = LIST_NEXT(process, entry)) {
		close_fd(&process->link);
		wake_keeper(process);
	}
	while (!LIST_EMPTY(&host->processes)) {
		if (!time_left(deadline))
			return pb_fail(err, EBUSY, "the commands' processes do not end");
		loop_wait(session->loop, time_left(deadline));
	}
	if (host->keeper_killed)
		keeper_kill_orphans();
	session->resource_measured = !host->keeper_killed;
	session->resource = resource_from_usage(host->keeper_killed ? NULL : &host->total);
	account_for_roles(session, host);

	guarantee_set(all, GUARANTEE_FILES, false, "Tier 0 has the host's files");
	guarantee_set(all, GUARANTEE_CLOCK, false, "Tier 0 has the host's clock");
	guarantee_set(all, GUARANTEE_SENDS, false, "Tier 0 has the host's network");
	guarantee_set(all, GUARANTEE_GUARD, false, "Tier 0 has no boundary to watch");
	guarantee_set(all, GUARANTEE_NO_LOST_EVENTS, true,
		      "Tier 0 records commands, input and output; no programs, files or sends");
	return 0;
}

static void host_release(struct session *session)
{
	struct host *host = session->box;
	struct host_process *next = LIST_FIRST(&host->processes);

	for (struct host_process *process; (process = next);) {
		next = LIST_NEXT(process, entry);
		free_process(process);
	}
	free(host);
}

const struct tier tier_host = {
	.check = host_check,
	.start = host_start,
	.prepare = host_prepare,
	.launch = host_launch,
	.signal = host_signal,
	.forget = host_forget,
	.settle = host_settle,
	.stop = host_stop,
	.release = host_release,
};
