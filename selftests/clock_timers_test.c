// SPDX-License-Identifier: GPL-2.0
/* What is left of a wait, waits that are interrupted or endless, and io_uring. */
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include "harness.h"
#include "clock_box.h"

#define TICK	(20 * MSEC)

/* From Linux 6.12; an older kernel answers EINVAL. */
#define ENTER_ABS_TIMER	(1U << 5)

FIXTURE(timers) {
	struct box box;
	pid_t pauser;
};

FIXTURE_VARIANT(timers) {
	int64_t start;
	bool paused;
};

FIXTURE_VARIANT_ADD(timers, set_back) { YEAR_2001 };
FIXTURE_VARIANT_ADD(timers, set_forward) { YEAR_2200 };
FIXTURE_VARIANT_ADD(timers, often_paused) { YEAR_2035, true };

/* Returns the process that keeps pausing it, or 0. */
static pid_t start(struct box *box, int64_t tick, int64_t date, bool paused)
{
	REQUIRE(!(paused ? clock_box_start_pausable : clock_box_start)(box, tick, date));
	return paused ? clock_box_pause_often(box, 2 * TICK, 2 * TICK) : 0;
}

static int end(struct box *box, pid_t *pauser)
{
	int failed = *pauser && clock_box_stop_pausing(*pauser);

	*pauser = 0;
	return box_destroy(box) ?: failed;
}

FIXTURE_SETUP(timers)
{
	self->pauser = start(&self->box, TICK, variant->start, variant->paused);
}

FIXTURE_TEARDOWN(timers)
{
	EXPECT_EQ(0, end(&self->box, &self->pauser));
}

static void do_nothing(int signal)
{
}

static void interrupt_every(int64_t ns)
{
	struct timeval period = { .tv_usec = ns / USEC };

	REQUIRE(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing }, NULL));
	REQUIRE(!setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL));
}

/* Each of these starts a wait of @length, and says what is left of it. */

static int64_t left_on_timerfd(int64_t length)
{
	struct itimerspec setting = { .it_value = to_timespec(length) };
	__autoclose int fd = timerfd_create(CLOCK_MONOTONIC, 0);

	REQUIRE(!timerfd_settime(fd, 0, &setting, NULL) && !timerfd_gettime(fd, &setting));
	return to_ns(setting.it_value);
}

static int64_t left_on_replaced_timerfd(int64_t length)
{
	struct itimerspec setting = { .it_value = to_timespec(now(CLOCK_REALTIME) + length) }, old;
	__autoclose int fd = timerfd_create(CLOCK_REALTIME, 0);

	REQUIRE(!timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL));
	REQUIRE(!timerfd_settime(fd, 0, &(struct itimerspec){}, &old));
	return to_ns(old.it_value);
}

static int64_t left_on_timer(int64_t length)
{
	struct itimerspec setting = { .it_value = to_timespec(length) };
	timer_t timer;

	REQUIRE(!timer_create(CLOCK_BOOTTIME, &(struct sigevent){ .sigev_notify = SIGEV_NONE },
			      &timer));
	REQUIRE(!timer_settime(timer, 0, &setting, NULL) && !timer_gettime(timer, &setting));
	REQUIRE(!timer_delete(timer));
	return to_ns(setting.it_value);
}

static int64_t left_on_itimer(int64_t length)
{
	struct itimerval setting = { .it_value.tv_sec = length / SECOND };

	REQUIRE(!setitimer(ITIMER_REAL, &setting, NULL) && !getitimer(ITIMER_REAL, &setting));
	return setting.it_value.tv_sec * SECOND + setting.it_value.tv_usec * USEC;
}

static int64_t left_of_select(int64_t length)
{
	struct timeval tv = { .tv_sec = length / SECOND };
	fd_set ready;
	int ends[2];

	REQUIRE(!pipe(ends));
	FD_ZERO(&ready);
	FD_SET(ends[1], &ready);
	REQUIRE(select(ends[1] + 1, NULL, &ready, NULL, &tv) == 1);
	close(ends[0]);
	close(ends[1]);
	return tv.tv_sec * SECOND + tv.tv_usec * USEC;
}

static int64_t left_of_sleep(int64_t length)
{
	struct timespec ts = to_timespec(length);

	interrupt_every(MSEC);
	REQUIRE(nanosleep(&ts, &ts) && errno == EINTR);
	interrupt_every(0);
	return to_ns(ts);
}

static int64_t (*const time_left[])(int64_t length) = {
	left_on_timerfd, left_on_replaced_timerfd, left_on_timer, left_on_itimer, left_of_select,
	left_of_sleep,
};

/* Exits with 10 plus the number of ways whose answers differ by less than a tick. */
INSIDE(count_fine_answers)
{
	int fine = 0;

	for (size_t i = 0; i < ARRAY_SIZE(time_left); i++) {
		int64_t first = time_left[i](HOUR);
		bool differs = false;

		REQUIRE(first > HOUR / 2 && first <= HOUR + TICK);
		for (int round = 0; round < 8; round++)
			differs |= (time_left[i](HOUR) - first) % TICK != 0;
		fine += differs;
	}
	return 10 + fine;
}

TEST_F_TIMEOUT(timers, the_time_left_is_coarse, CLOCK_PATIENCE)
{
	EXPECT_EQ(10 + (int)ARRAY_SIZE(time_left), clock_box_call(NULL, "count_fine_answers"));
	EXPECT_EQ(10, clock_box_call(&self->box, "count_fine_answers"));
}

/* A timer that repeats each nanosecond would count them. */
INSIDE(count_expiries)
{
	struct itimerspec setting = { .it_value.tv_nsec = 1, .it_interval.tv_nsec = 1 };
	__autoclose int fd = timerfd_create(CLOCK_MONOTONIC, 0);
	int64_t start = now(CLOCK_MONOTONIC_COARSE), total = 0;

	REQUIRE(!timerfd_settime(fd, 0, &setting, NULL));
	for (int i = 0; i < 5; i++) {
		uint64_t count;

		REQUIRE(read(fd, &count, sizeof(count)) == sizeof(count));
		total += count;
	}
	return total <= (now(CLOCK_MONOTONIC_COARSE) - start) / TICK ? 10 : 11;
}

TEST_F_TIMEOUT(timers, a_period_is_at_least_a_tick, CLOCK_PATIENCE)
{
	EXPECT_EQ(11, clock_box_call(NULL, "count_expiries"));
	EXPECT_EQ(10, clock_box_call(&self->box, "count_expiries"));
}

/* Each wait is long enough to meet several signals, and has to end all the same. */
INSIDE(wait_through_signals)
{
	struct timespec ts = to_timespec(5 * TICK);
	int64_t deadline = now(CLOCK_MONOTONIC) + 5 * TICK;
	int word = 0;

	REQUIRE(signal(SIGUSR1, do_nothing) != SIG_ERR);
	REQUIRE(!close(strtol(arg, NULL, 10)));
	while (nanosleep(&ts, &ts))
		REQUIRE(errno == EINTR);
	REQUIRE(now(CLOCK_MONOTONIC) >= deadline);

	deadline = now(CLOCK_REALTIME) + 5 * TICK;
	ts = to_timespec(deadline);
	while (syscall(SYS_futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &ts, NULL,
		       FUTEX_BITSET_MATCH_ANY) && errno == EINTR)
		;
	REQUIRE(errno == ETIMEDOUT && now(CLOCK_REALTIME) >= deadline);

	deadline = now(CLOCK_MONOTONIC) + 5 * TICK;
	REQUIRE(poll(NULL, 0, 5 * TICK / MSEC) || now(CLOCK_MONOTONIC) >= deadline);
	return 0;
}

/* After SIGUSR1 the program takes its wait up again, and after SIGSTOP the kernel does. */
TEST_F_TIMEOUT(timers, an_interrupted_wait_keeps_its_deadline, CLOCK_PATIENCE)
{
	static const int signals[] = { SIGUSR1, SIGSTOP };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		int ready[2], status;
		pid_t pid;
		char byte;

		ASSERT_EQ(0, pipe(ready));
		pid = box_call(&self->box, "wait_through_signals", "%d", ready[1]);
		close(ready[1]);
		ASSERT_EQ(0, read(ready[0], &byte, 1));
		close(ready[0]);
		while (!waitpid(pid, &status, WNOHANG)) {
			kill(pid, signals[i]);
			poll(NULL, 0, 2);
			kill(pid, SIGCONT);
			poll(NULL, 0, 2);
		}
		EXPECT_EQ(0, status);
	}
}

/* Woken after its time-out by the host's clock, but within the same tick. */
INSIDE(receive_all_late)
{
	struct timeval limit = { .tv_usec = 1000 };
	int ends[2], got;
	char bytes[2];
	int64_t began;

	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	REQUIRE(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	if (!fork()) {
		/* Counting is the one way to pass time within a tick. */
		for (int i = 0; i < 20000; i++)
			getppid();
		_exit(write(ends[1], "x", 1) != 1);
	}
	began = now(CLOCK_REALTIME);
	got = recv(ends[0], bytes, sizeof(bytes), MSG_WAITALL);
	REQUIRE(got < 2 && now(CLOCK_REALTIME) > began);
	return 0;
}

TEST_F_TIMEOUT(timers, a_wake_up_does_not_use_up_a_socket_s_time_out, CLOCK_PATIENCE)
{
	ASSERT_EQ(0, end(&self->box, &self->pauser));
	self->pauser = start(&self->box, SECOND, variant->start, variant->paused);
	EXPECT_EQ(0, clock_box_call(&self->box, "receive_all_late"));
}

INSIDE(wait_for_extremes)
{
	static const clockid_t ids[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME };
	static const time_t never[] = { INT64_MAX, INT64_MAX / SECOND - 1, 9000000000 };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		struct pollfd timer = { .fd = timerfd_create(ids[i], 0), .events = POLLIN };
		struct itimerspec setting = { .it_value.tv_nsec = 1 };

		REQUIRE(!clock_nanosleep(ids[i], TIMER_ABSTIME, &(struct timespec){}, NULL));
		REQUIRE(!timerfd_settime(timer.fd, TFD_TIMER_ABSTIME, &setting, NULL));
		REQUIRE(poll(&timer, 1, -1) == 1);

		for (size_t n = 0; n < 2 * ARRAY_SIZE(never); n++) {
			int absolute = n % 2 ? TIMER_ABSTIME : 0;

			setting.it_value.tv_sec = never[n / 2];
			REQUIRE(!timerfd_settime(timer.fd, absolute, &setting, NULL));
			interrupt_every(MSEC);
			REQUIRE(clock_nanosleep(ids[i], absolute, &setting.it_value, NULL) ==
				EINTR);
			interrupt_every(0);
			REQUIRE(!timerfd_gettime(timer.fd, &setting) && !poll(&timer, 1, 0));
			REQUIRE(setting.it_value.tv_sec > HOUR / SECOND);
		}

		/* Once, and then never again. */
		setting.it_value = to_timespec(1);
		setting.it_interval.tv_sec = never[0];
		REQUIRE(!timerfd_settime(timer.fd, 0, &setting, NULL));
		REQUIRE(read(timer.fd, &(uint64_t){ 0 }, sizeof(uint64_t)) > 0);
		REQUIRE(!poll(&timer, 1, TICK / MSEC));
	}
	return 0;
}

TEST_F_TIMEOUT(timers, long_past_is_now_and_far_off_is_never, CLOCK_PATIENCE)
{
	EXPECT_EQ(0, clock_box_call(&self->box, "wait_for_extremes"));
}

static void *map_ring(int ring, size_t size, off_t part)
{
	void *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

	REQUIRE(map != MAP_FAILED);
	return map;
}

static void by_timeout_request(struct timespec *time, unsigned int flags)
{
	struct io_uring_params params = {};
	__autoclose int ring = syscall(SYS_io_uring_setup, 1, &params);
	char *queues = map_ring(ring, params.cq_off.cqes + sizeof(struct io_uring_cqe),
				IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = map_ring(ring, sizeof(*request), IORING_OFF_SQES);

	*request = (struct io_uring_sqe){
		.opcode = IORING_OP_TIMEOUT,
		.addr = (uintptr_t)time,
		.len = 1,
		.timeout_flags = flags,
	};
	*(unsigned int *)(queues + params.sq_off.tail) = 1;
	REQUIRE(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	REQUIRE(((struct io_uring_cqe *)(queues + params.cq_off.cqes))->res == -ETIME);
}

static void by_waiting(struct timespec *time, unsigned int flags)
{
	struct io_uring_getevents_arg wait = { .ts = (uintptr_t)time };
	__autoclose int ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){});

	flags |= IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
	REQUIRE(syscall(SYS_io_uring_enter, ring, 0, 1, flags, &wait, sizeof(wait)));
	if (errno == EINVAL && flags & ENTER_ABS_TIMER)
		REQUIRE(!clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, time, NULL));
	else
		REQUIRE(errno == ETIME);
}

/* Linux 6.12 takes a minimum wait in this field, and 6.1 answers EINVAL. */
static void by_minimum_wait(struct timespec *time, unsigned int flags)
{
	struct io_uring_getevents_arg wait = {
		.ts = (uintptr_t)&(struct timespec){ .tv_sec = HOUR / SECOND },
		.pad = to_ns(*time) / USEC,
	};
	__autoclose int ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){});

	flags |= IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
	REQUIRE(syscall(SYS_io_uring_enter, ring, 0, 1, flags, &wait, sizeof(wait)));
	if (errno == EINVAL)
		REQUIRE(!nanosleep(time, NULL));
	else
		REQUIRE(errno == ETIME);
}

INSIDE(wait_in_io_uring)
{
	static const struct {
		void (*wait)(struct timespec *time, unsigned int flags);
		unsigned int flags;
		clockid_t id;
		bool absolute;
	} cases[] = {
		{ by_timeout_request, 0, CLOCK_MONOTONIC },
		{ by_timeout_request, IORING_TIMEOUT_ABS, CLOCK_MONOTONIC, true },
		{ by_timeout_request, IORING_TIMEOUT_ABS | IORING_TIMEOUT_BOOTTIME,
		  CLOCK_BOOTTIME, true },
		{ by_timeout_request, IORING_TIMEOUT_ABS | IORING_TIMEOUT_REALTIME,
		  CLOCK_REALTIME, true },
		{ by_waiting, 0, CLOCK_MONOTONIC },
		{ by_waiting, ENTER_ABS_TIMER, CLOCK_MONOTONIC, true },
		{ by_minimum_wait, 0, CLOCK_MONOTONIC },
	};

	for (size_t i = 0; i < 4 * ARRAY_SIZE(cases); i++) {
		size_t n = i % ARRAY_SIZE(cases);
		int64_t deadline = now(cases[n].id) + TICK / 4;
		struct timespec time = to_timespec(TICK / 4);

		if (cases[n].absolute)
			time = to_timespec(deadline);
		cases[n].wait(&time, cases[n].flags);
		REQUIRE(now(cases[n].id) >= deadline);
	}
	return 0;
}

TEST_F_TIMEOUT(timers, io_uring_waits_by_the_sandboxs_clock, CLOCK_PATIENCE)
{
	EXPECT_EQ(0, clock_box_call(&self->box, "wait_in_io_uring"));
}

TEST_HARNESS_MAIN
