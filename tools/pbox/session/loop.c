// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

#include "session/alloc.h"
#include "session/loop.h"

#define SPAWN_FDS_MAX	8

static uint64_t now(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * NSEC_PER_SEC + ts.tv_nsec;
}

uint64_t now_monotonic(void)
{
	return now(CLOCK_MONOTONIC);
}

uint64_t now_real(void)
{
	return now(CLOCK_REALTIME);
}

uint64_t time_left(uint64_t deadline)
{
	uint64_t current = now_monotonic();

	if (deadline == FOREVER)
		return FOREVER;
	return deadline > current ? deadline - current : 0;
}

void timer_start(struct event *event, uint64_t ns)
{
	struct timeval tv = {
		.tv_sec = (time_t)(ns / NSEC_PER_SEC),
		.tv_usec = (suseconds_t)(ns % NSEC_PER_SEC / 1000),
	};

	must(event_add(event, &tv) ? NULL : event);
}

void event_drop(struct event **event)
{
	if (*event)
		event_free(*event);
	*event = NULL;
}

static struct child *find_child(const struct child_list *list, pid_t pid)
{
	struct child *child = LIST_FIRST(list);

	while (child && child->pid != pid)
		child = LIST_NEXT(child, link);
	return child;
}

static void end_child(struct child *child, int status, const struct rusage *usage)
{
	loop_unwatch(child);
	child->status = status;
	child->usage = *usage;
	if (child->ended)
		child->ended(child);
}

static void reap(struct loop *loop)
{
	struct rusage usage;
	int status;

	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
		struct child *child = find_child(&loop->children, pid);

		if (child) {
			end_child(child, status, &usage);
		} else if (loop->expected) {
			child = xnew(struct child);
			*child = (struct child){ .pid = pid, .status = status, .usage = usage };
			LIST_INSERT_HEAD(&loop->strays, child, link);
		}
	}
}

static void on_signal(evutil_socket_t fd, short what, void *arg)
{
	struct signalfd_siginfo info;
	struct loop *loop = arg;

	while (read(fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo != SIGCHLD && !loop->signals++)
			loop->signal = (int)info.ssi_signo;
	}
	reap(loop);
}

static int take_signals(sigset_t *before)
{
	static const int ignored[] = { SIGPIPE, SIGXFSZ, SIGTSTP, SIGTTIN, SIGTTOU };
	static const int taken[] = { SIGINT, SIGTERM, SIGQUIT, SIGCHLD };
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		sigaddset(&set, taken[i]);
	/* nohup ignores SIGHUP on purpose. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, before);

	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

int loop_init(struct loop *loop, struct pb_error *err)
{
	struct event_config *config = must(event_config_new());
	int fd;

	/* The standard streams may be files, which epoll refuses. */
	event_config_require_features(config, EV_FEATURE_FDS);
	event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_PRECISE_TIMER |
				      EVENT_BASE_FLAG_NO_CACHE_TIME);
	*loop = (struct loop){ .base = event_base_new_with_config(config) };
	event_config_free(config);
	if (!loop->base || prctl(PR_SET_CHILD_SUBREAPER, 1))
		return pb_fail_errno(err, "cannot make an event loop");

	fd = take_signals(&loop->mask);
	if (fd < 0) {
		sigprocmask(SIG_SETMASK, &loop->mask, NULL);
		return pb_fail_errno(err, "cannot take signals");
	}
	loop->signal_event = must(event_new(loop->base, fd, EV_READ | EV_PERSIST, on_signal, loop));
	event_add(loop->signal_event, NULL);
	return 0;
}

void loop_free(struct loop *loop)
{
	int fd = loop->signal_event ? event_get_fd(loop->signal_event) : -1;
	struct signalfd_siginfo info;

	if (fd >= 0) {
		/* Those that came too late to matter must not replace the exit status. */
		while (read(fd, &info, sizeof(info)) > 0)
			;
		sigprocmask(SIG_SETMASK, &loop->mask, NULL);
	}
	event_drop(&loop->signal_event);
	pb_close_p(&fd);
	if (loop->base)
		event_base_free(loop->base);
}

static void wake(evutil_socket_t fd, short what, void *arg)
{
}

void loop_wait(struct loop *loop, uint64_t limit)
{
	struct event *timer = NULL;

	if (limit != FOREVER) {
		timer = must(evtimer_new(loop->base, wake, NULL));
		timer_start(timer, limit);
	}
	event_base_loop(loop->base, EVLOOP_ONCE);
	event_drop(&timer);
}

bool loop_wait_child(struct loop *loop, struct child *child, uint64_t limit)
{
	uint64_t deadline = now_monotonic() + limit;

	while (child->running && time_left(deadline))
		loop_wait(loop, time_left(deadline));
	if (!child->running)
		return true;
	kill(child->pid, SIGKILL);
	loop_unwatch(child);
	return false;
}

void loop_watch(struct loop *loop, struct child *child, pid_t pid)
{
	child->pid = pid;
	child->running = true;
	LIST_INSERT_HEAD(&loop->children, child, link);
}

void loop_unwatch(struct child *child)
{
	if (child->running)
		LIST_REMOVE(child, link);
	child->running = false;
}

void loop_expect(struct loop *loop)
{
	loop->expected++;
}

void loop_adopt(struct loop *loop, struct child *child, pid_t pid)
{
	struct child *stray = pid ? find_child(&loop->strays, pid) : NULL;

	if (pid)
		loop_watch(loop, child, pid);
	if (stray)
		end_child(child, stray->status, &stray->usage);
	if (--loop->expected)
		return;
	for (struct child *next = LIST_FIRST(&loop->strays); (stray = next); free(stray))
		next = LIST_NEXT(stray, link);
	LIST_INIT(&loop->strays);
}

static int arrange_fds(posix_spawn_file_actions_t *actions, const int *fds, int nr_fds)
{
	int spare = SPAWN_FDS_MAX, ret = 0;

	/* By way of numbers above them all, so that placing one overwrites no other. */
	for (int i = 0; i < nr_fds; i++)
		spare = fds[i] < spare ? spare : fds[i] + 1;
	for (int i = 0; i < nr_fds && !ret; i++) {
		if (fds[i] < 0)
			ret = posix_spawn_file_actions_addopen(actions, spare + i, "/dev/null",
							       O_RDWR, 0);
		else
			ret = posix_spawn_file_actions_adddup2(actions, fds[i], spare + i);
	}
	for (int i = 0; i < nr_fds && !ret; i++)
		ret = posix_spawn_file_actions_adddup2(actions, spare + i, i);
	return ret ?: posix_spawn_file_actions_addclosefrom_np(actions, nr_fds);
}

int loop_spawn(struct loop *loop, struct child *child, const char *const *argv, const int *fds,
	       int nr_fds, struct pb_error *err)
{
	char path[] = "PATH=/usr/sbin:/usr/bin:/sbin:/bin", *env[] = { path, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	sigset_t none, all;
	pid_t pid = 0;
	int ret;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigmask(&attr, &none);
	posix_spawnattr_setsigdefault(&attr, &all);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
					POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	ret = arrange_fds(&actions, fds, nr_fds) ?:
	      posix_spawn(&pid, argv[0], &actions, &attr, (char *const *)argv, env);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attr);
	if (ret)
		return pb_fail(err, ret, "cannot start %s: %s", argv[0], strerror(ret));
	loop_watch(loop, child, pid);
	return 0;
}
