// SPDX-License-Identifier: GPL-2.0
/*
 * clock_wait LONGEST ROUNDS: makes each kind of wait ROUNDS times, for up to
 * LONGEST ns.  Fails if one ends before the clock says that it may.  One that
 * never ends is for the caller to notice.
 */
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "nanoseconds.h"

#define FUTEX_WAIT		0
#define FUTEX_WAIT_BITSET	9
#define FUTEX_CLOCK_REALTIME	256
#define FUTEX_32		2
#define NR_FUTEX_WAITV		449

/* How many expiries of a periodic timer are taken. */
#define PERIODS	3

struct wait {
	clockid_t id;
	int absolute;
	int64_t length;
	int64_t start;
	struct timespec time;	/* the deadline if absolute, else the length */
};

static sigset_t alarm_set;

static void take_alarm(void)
{
	MUST(sigwaitinfo(&alarm_set, NULL) == SIGALRM);
}

static struct timeval to_timeval(int64_t ns)
{
	int64_t us = (ns + USEC - 1) / USEC;

	return (struct timeval){ .tv_sec = us / 1000000, .tv_usec = us % 1000000 };
}

static void in_sleep(const struct wait *w)
{
	MUST(!clock_nanosleep(w->id, w->absolute ? TIMER_ABSTIME : 0, &w->time, NULL));
}

static void in_condition(const struct wait *w)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_condattr_t attr;
	pthread_cond_t cond;

	MUST(!pthread_condattr_init(&attr) && !pthread_condattr_setclock(&attr, w->id));
	MUST(!pthread_cond_init(&cond, &attr) && !pthread_mutex_lock(&mutex));
	MUST(pthread_cond_timedwait(&cond, &mutex, &w->time) == ETIMEDOUT);
	MUST(!pthread_mutex_unlock(&mutex));
}

static void in_semaphore(const struct wait *w)
{
	sem_t sem;

	MUST(!sem_init(&sem, 0, 0));
	MUST(sem_timedwait(&sem, &w->time) && errno == ETIMEDOUT);
}

static void in_futex(const struct wait *w)
{
	int op = w->absolute ? FUTEX_WAIT_BITSET : FUTEX_WAIT, word = 0;
	long time[2] = { w->time.tv_sec, w->time.tv_nsec };

	if (w->id == CLOCK_REALTIME)
		op |= FUTEX_CLOCK_REALTIME;
	MUST(syscall(SYS_futex, &word, op, 0, time, NULL, -1) && errno == ETIMEDOUT);
}

static void in_futex_vector(const struct wait *w)
{
	int64_t time[2] = { w->time.tv_sec, w->time.tv_nsec };
	int word = 0;
	uint64_t waiter[3] = { 0, (uintptr_t)&word, FUTEX_32 };

	MUST(syscall(NR_FUTEX_WAITV, waiter, 1, 0, time, w->id) && errno == ETIMEDOUT);
}

static void in_queue(const struct wait *w)
{
	struct mq_attr attr = { .mq_maxmsg = 1, .mq_msgsize = 1 };
	mqd_t queue = mq_open("/clock_wait", O_CREAT | O_RDONLY, 0600, &attr);
	char byte;

	MUST(queue >= 0 && !mq_unlink("/clock_wait"));
	MUST(mq_timedreceive(queue, &byte, 1, NULL, &w->time) < 0 && errno == ETIMEDOUT);
	mq_close(queue);
}

static void in_ipc_semaphore(const struct wait *w)
{
	int id = semget(IPC_PRIVATE, 1, 0600);
	struct sembuf down = { .sem_op = -1 };

	MUST(semtimedop(id, &down, 1, &w->time) && errno == EAGAIN);
	MUST(!semctl(id, 0, IPC_RMID));
}

static void in_poll(const struct wait *w)
{
	MUST(!poll(NULL, 0, (w->length + MSEC - 1) / MSEC));
}

static void in_ppoll(const struct wait *w)
{
	MUST(!ppoll(NULL, 0, &w->time, NULL));
}

static void in_select(const struct wait *w)
{
	struct timeval tv = to_timeval(w->length);

	MUST(!select(0, NULL, NULL, NULL, &tv));
}

static void in_epoll(const struct wait *w)
{
	int fd = epoll_create1(0);
	struct epoll_event event;

	MUST(!epoll_wait(fd, &event, 1, (w->length + MSEC - 1) / MSEC));
	close(fd);
}

static void in_sigtimedwait(const struct wait *w)
{
	MUST(sigtimedwait(&alarm_set, NULL, &w->time) < 0 && errno == EAGAIN);
}

static void in_aio(const struct wait *w)
{
	long time[2] = { w->time.tv_sec, w->time.tv_nsec };
	static unsigned long context;
	uint64_t event[4];

	MUST(context || !syscall(SYS_io_setup, 1, &context));
	MUST(!syscall(SYS_io_getevents, context, 1, 1, event, time));
}

static void in_socket(const struct wait *w)
{
	struct timeval tv = to_timeval(w->length);
	int ends[2];
	char byte;

	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	MUST(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &tv, sizeof(tv)));
	MUST(read(ends[0], &byte, 1) < 0 && errno == EAGAIN);
	close(ends[0]);
	close(ends[1]);
}

static void check_periods(const struct wait *w, int64_t periods)
{
	MUST(now(w->id) >= w->start + periods * w->length);
}

static void take_timerfd(const struct wait *w, int flags)
{
	struct itimerspec setting = { .it_value = w->time, .it_interval = to_timespec(w->length) };
	int fd = timerfd_create(w->id, flags);
	uint64_t count;

	MUST(!timerfd_settime(fd, w->absolute ? TFD_TIMER_ABSTIME : 0, &setting, NULL));
	for (int64_t periods = 0; periods < PERIODS;) {
		if (read(fd, &count, sizeof(count)) < 0) {
			MUST(errno == EAGAIN);
			continue;
		}
		periods += count;
		check_periods(w, periods);
	}
	close(fd);
}

static void on_timerfd(const struct wait *w)
{
	take_timerfd(w, 0);
}

static void spin_on_timerfd(const struct wait *w)
{
	take_timerfd(w, TFD_NONBLOCK);
}

static void drop_alarm(void)
{
	sigtimedwait(&alarm_set, NULL, &(struct timespec){});
}

static void on_timer(const struct wait *w)
{
	struct itimerspec setting = { .it_value = w->time, .it_interval = to_timespec(w->length) };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM };
	timer_t timer;

	MUST(!timer_create(w->id, &event, &timer));
	MUST(!timer_settime(timer, w->absolute ? TIMER_ABSTIME : 0, &setting, NULL));
	for (int64_t periods = 0; periods < PERIODS;) {
		take_alarm();
		periods += 1 + timer_getoverrun(timer);
		check_periods(w, periods);
	}
	MUST(!timer_delete(timer));
	drop_alarm();
}

static void on_itimer(const struct wait *w)
{
	struct itimerval setting = { to_timeval(w->length), to_timeval(w->length) };

	MUST(!setitimer(ITIMER_REAL, &setting, NULL));
	for (int periods = 1; periods <= PERIODS; periods++) {
		take_alarm();
		check_periods(w, periods);
	}
	MUST(!setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
	drop_alarm();
}

#define RELATIVE(fn, id)	{ #fn " for a time of " #id, fn, id, 0 }
#define ABSOLUTE(fn, id)	{ #fn " until a time of " #id, fn, id, 1 }

static const struct kind {
	const char *name;
	void (*wait)(const struct wait *w);
	clockid_t id;
	int absolute;
} kinds[] = {
	ABSOLUTE(in_sleep, CLOCK_REALTIME),
	ABSOLUTE(in_sleep, CLOCK_MONOTONIC),
	ABSOLUTE(in_sleep, CLOCK_BOOTTIME),
	ABSOLUTE(in_sleep, CLOCK_TAI),
	RELATIVE(in_sleep, CLOCK_REALTIME),
	RELATIVE(in_sleep, CLOCK_MONOTONIC),
	ABSOLUTE(in_condition, CLOCK_REALTIME),
	ABSOLUTE(in_condition, CLOCK_MONOTONIC),
	ABSOLUTE(in_semaphore, CLOCK_REALTIME),
	ABSOLUTE(in_futex, CLOCK_REALTIME),
	ABSOLUTE(in_futex, CLOCK_MONOTONIC),
	RELATIVE(in_futex, CLOCK_MONOTONIC),
	ABSOLUTE(in_futex_vector, CLOCK_REALTIME),
	ABSOLUTE(in_queue, CLOCK_REALTIME),
	RELATIVE(in_ipc_semaphore, CLOCK_MONOTONIC),
	RELATIVE(in_poll, CLOCK_MONOTONIC),
	RELATIVE(in_ppoll, CLOCK_MONOTONIC),
	RELATIVE(in_select, CLOCK_MONOTONIC),
	RELATIVE(in_epoll, CLOCK_MONOTONIC),
	RELATIVE(in_sigtimedwait, CLOCK_MONOTONIC),
	RELATIVE(in_aio, CLOCK_MONOTONIC),
	RELATIVE(in_socket, CLOCK_MONOTONIC),
	ABSOLUTE(on_timerfd, CLOCK_REALTIME),
	ABSOLUTE(on_timerfd, CLOCK_MONOTONIC),
	ABSOLUTE(on_timerfd, CLOCK_BOOTTIME),
	RELATIVE(on_timerfd, CLOCK_REALTIME),
	ABSOLUTE(spin_on_timerfd, CLOCK_MONOTONIC),
	ABSOLUTE(on_timer, CLOCK_REALTIME),
	ABSOLUTE(on_timer, CLOCK_MONOTONIC),
	RELATIVE(on_timer, CLOCK_REALTIME),
	RELATIVE(on_timer, CLOCK_BOOTTIME),
	RELATIVE(on_itimer, CLOCK_MONOTONIC),
};

int main(int argc, char **argv)
{
	unsigned short seed[3] = { 1, 2, 3 };
	int64_t longest;
	int early = 0;

	MUST(argc == 3);
	longest = strtoll(argv[1], NULL, 10);
	sigemptyset(&alarm_set);
	sigaddset(&alarm_set, SIGALRM);
	MUST(!sigprocmask(SIG_BLOCK, &alarm_set, NULL));

	for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
		for (const struct kind *k = kinds; k < kinds + ARRAY_SIZE(kinds); k++) {
			struct wait w = { .id = k->id, .absolute = k->absolute };
			int64_t late;

			/* Whole milliseconds meet the edges exactly. */
			w.length = round % 2 ? longest / 4 + nrand48(seed) % longest : longest;
			w.start = now(w.id);
			w.time = to_timespec(w.length + (w.absolute ? w.start : 0));
			k->wait(&w);
			late = now(w.id) - w.start - w.length;
			if (late < 0) {
				fprintf(stderr, "# %s: %lld ns early\n", k->name, (long long)-late);
				early = 1;
			}
		}
	}
	return early;
}
