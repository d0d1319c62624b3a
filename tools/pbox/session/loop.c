// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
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
		if (info.ssi_signo == SIGWINCH)
			loop->resized = true;
		else if (info.ssi_signo != SIGCHLD && !loop->signals++)
			loop->signal = (int)info.ssi_signo;
	}
	reap(loop);
}

static int take_signals(sigset_t *before)
{
	static const int ignored[] = { SIGPIPE, SIGXFSZ, SIGTSTP, SIGTTIN, SIGTTOU };
	static const int taken[] = { SIGINT, SIGTERM, SIGQUIT, SIGCHLD, SIGWINCH };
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
	if (!loop->base || prctl(PR_SET_CHILD_SUBREAPER, 1) ||
	    getrlimit(RLIMIT_NOFILE, &loop->files))
		return pb_fail_errno(err, "cannot make an event loop");
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ loop->files.rlim_max, loop->files.rlim_max });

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
	if (stray) {
		LIST_REMOVE(stray, link);
		end_child(child, stray->status, &stray->usage);
		free(stray);
	}
	if (--loop->expected)
		return;
	for (struct child *next = LIST_FIRST(&loop->strays); (stray = next); free(stray))
		next = LIST_NEXT(stray, link);
	LIST_INIT(&loop->strays);
}

/* By way of numbers from @spare up, so that placing one overwrites no other. */
static int arrange_fds(const int *fds, int nr_fds, int spare)
{
	for (int i = 0; i < nr_fds; i++) {
		int fd = fds[i] < 0 ? open("/dev/null", O_RDWR) : fds[i];

		if (fd < 0 || dup2(fd, spare + i) < 0)
			return -1;
	}
	for (int i = 0; i < nr_fds; i++) {
		if (dup2(spare + i, i) < 0)
			return -1;
	}
	return close_range(nr_fds, ~0U, CLOSE_RANGE_CLOEXEC);
}

static int set_mask(const struct child *child)
{
	static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; child->shielded && i < ARRAY_SIZE(ending); i++)
		sigaddset(&set, ending[i]);
	return sigprocmask(SIG_SETMASK, &set, NULL);
}

/*
 * The program dies with the Supervisor: a runtime that went on alone could make
 * a container after "pbox gc" had looked.  An errno goes to @failures.
 */
static _Noreturn void become(const struct loop *loop, const struct child *child, int program,
			     const char *const *argv, const int *fds, int nr_fds, pid_t parent,
			     int failures)
{
	char path[] = "PATH=/usr/sbin:/usr/bin:/sbin:/bin", *env[] = { path, NULL };
	int spare = SPAWN_FDS_MAX, moved;

	for (int i = 0; i < nr_fds; i++)
		spare = fds[i] < spare ? spare : fds[i] + 1;
	moved = fcntl(failures, F_DUPFD_CLOEXEC, spare + nr_fds);
	if (program >= 0)
		program = fcntl(program, F_DUPFD_CLOEXEC, spare + nr_fds);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	if (moved >= 0 && !prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == parent &&
	    setsid() > 0 && !set_mask(child) && !(child->prepare && child->prepare()) &&
	    !arrange_fds(fds, nr_fds, spare) && !setrlimit(RLIMIT_NOFILE, &loop->files)) {
		if (program >= 0)
			fexecve(program, (char *const *)argv, env);
		execve(argv[0], (char *const *)argv, env);
	}
	_exit(write(moved < 0 ? failures : moved, &errno, sizeof(errno)) < 0);
}

int loop_spawn(struct loop *loop, struct child *child, const char *const *argv, const int *fds,
	       int nr_fds, struct pb_error *err)
{
	return loop_spawn_file(loop, child, -1, argv, fds, nr_fds, err);
}

int loop_spawn_file(struct loop *loop, struct child *child, int program, const char *const *argv,
		    const int *fds, int nr_fds, struct pb_error *err)
{
	pid_t parent = getpid(), pid;
	int failures[2], code = 0;

	if (pipe2(failures, O_CLOEXEC))
		return pb_fail_errno(err, "cannot make a pipe");
	pid = fork();
	if (!pid)
		become(loop, child, program, argv, fds, nr_fds, parent, failures[1]);
	if (pid < 0)
		code = errno;
	close(failures[1]);
	if (read(failures[0], &code, sizeof(code)) > 0)
		waitpid(pid, NULL, 0);
	close(failures[0]);
	if (code)
		return pb_fail(err, code, "cannot start %s: %s", argv[0], strerror(code));
	loop_watch(loop, child, pid);
	return 0;
}
