// SPDX-License-Identifier: GPL-2.0
/* What runs in the stress test's sandboxes.  Any call may fail, since the sandbox may be ending. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "stress.h"

/* Workers go on past their work, so that the sandbox's end finds them busy. */
#define OVERTIME	20
#define ARGUMENT	"%d %" PRIu64

struct tally *stress_tallies;

static struct work_board *board;
static int shared_fd;

struct work_board *work_board_map(int fd)
{
	void *map = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	REQUIRE(map != MAP_FAILED);
	return map;
}

static int open_socket(struct dice *dice, int type, struct sockaddr_in6 *to)
{
	const struct timeval brief = { .tv_usec = 20000 };
	struct sockaddr_in *in = (struct sockaddr_in *)to;
	int fd;

	*to = (struct sockaddr_in6){ .sin6_port = htons(one_in(dice, 4) ? LOOSE_PORT : STRICT_PORT) };
	if (one_in(dice, 2)) {
		in->sin_family = AF_INET;
		inet_pton(AF_INET, OUTSIDE4, &in->sin_addr);
	} else {
		to->sin6_family = AF_INET6;
		inet_pton(AF_INET6, one_in(dice, 4) ? "::ffff:" OUTSIDE4 : OUTSIDE6, &to->sin6_addr);
	}
	fd = socket(to->sin6_family, type | SOCK_CLOEXEC | (one_in(dice, 3) ? SOCK_NONBLOCK : 0), 0);
	REQUIRE(fd >= 0);
	if (one_in(dice, 6))
		REQUIRE(!setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief)));
	return fd;
}

/* Returns false if only a part went, which no other message may follow. */
static bool send_message(struct dice *dice, enum stress_op op, int fd, const struct sockaddr_in6 *to)
{
	struct message_head head = { board->tags++, sizeof(head) + roll(dice, 64) };
	int flags = MSG_NOSIGNAL | (one_in(dice, 4) ? MSG_DONTWAIT : 0);
	uint8_t message[MESSAGE_MAX];
	ssize_t sent;
	size_t i;

	REQUIRE(head.tag < STRESS_TAGS);
	if (one_in(dice, 16))
		head.length = MESSAGE_MAX;
	memcpy(message, &head, sizeof(head));
	for (i = sizeof(head); i < head.length; i++)
		message[i] = message_byte(head.tag, i);

	do {
		sent = sendto(fd, message, head.length, flags, (const struct sockaddr *)to,
			      to ? sizeof(*to) : 0);
	} while (sent < 0 && (errno == EINTR || errno == EAGAIN) && !one_in(dice, 3));
	board->refused[head.tag] = !note(op, sent >= 0);
	return sent < 0 || sent == head.length;
}

static void send_datagrams(struct dice *dice)
{
	struct sockaddr_in6 to;
	__autoclose int fd = open_socket(dice, SOCK_DGRAM, &to);
	bool connected = one_in(dice, 2) && !connect(fd, (struct sockaddr *)&to, sizeof(to));
	unsigned int left = 1 + roll(dice, 3);

	while (left--)
		send_message(dice, OP_SEND_DATAGRAM, fd, connected ? NULL : &to);
}

static void send_stream(struct dice *dice)
{
	struct sockaddr_in6 to;
	__autoclose int fd = open_socket(dice, SOCK_STREAM, &to);
	struct pollfd writable = { fd, POLLOUT };
	unsigned int left = 1 + roll(dice, 3);
	bool connected;

	connected = !connect(fd, (struct sockaddr *)&to, sizeof(to)) ||
		    (poll(&writable, 1, roll(dice, 100)) == 1 && writable.revents == POLLOUT);
	note(OP_CONNECT, connected);
	/* One that is not connected, or not yet, is tried as well. */
	if (!connected)
		left = 1;
	while (left-- && send_message(dice, OP_SEND_STREAM, fd, NULL))
		poll(&writable, 1, roll(dice, 10));
	if (one_in(dice, 2))
		shutdown(fd, roll(dice, SHUT_RDWR + 1));
}

static void fork_sender(struct dice *dice)
{
	struct dice own = { dice_next(dice) };
	pid_t pid = fork();
	int status;

	if (!pid) {
		(one_in(&own, 2) ? send_stream : send_datagrams)(&own);
		_exit(0);
	}
	if (!note(OP_FORK, pid > 0))
		return;
	if (one_in(dice, 2)) {
		usleep(roll(dice, 10000));
		kill(pid, SIGKILL);
	}
	status = box_wait(pid);
	REQUIRE(!status || status == 128 + SIGKILL);
}

static void mask_signals(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIG_RESTART);
	sigaddset(&set, SIG_INTERRUPT);
	pthread_sigmask(how, &set, NULL);
}

INSIDE(nothing)
{
	return 0;
}

static void exec_self(const char *name, const char *arg)
{
	execl("/proc/self/exe", program_invocation_name, name, arg, NULL);
}

static void exec_in_child(void)
{
	pid_t pid = fork();

	if (!pid) {
		exec_self("nothing", "");
		raise(SIGKILL);
	}
	note(OP_EXEC, pid > 0 && !box_wait(pid));
}

/* This ends the other thread, wherever it is waiting. */
static void exec_in_place(struct dice *dice)
{
	char arg[64];

	snprintf(arg, sizeof(arg), ARGUMENT, shared_fd, dice_next(dice));
	mask_signals(SIG_BLOCK);
	exec_self("worker", arg);
	note(OP_EXEC, false);
	mask_signals(SIG_UNBLOCK);
}

static void exec_again(struct dice *dice)
{
	if (board->exec_in_child)
		exec_in_child();
	else
		exec_in_place(dice);
}

static void change_file(struct dice *dice)
{
	__autoclose int fd = open(STRESS_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	char other[64];

	snprintf(other, sizeof(other), STRESS_FILE "-%u", roll(dice, 64));
	note(OP_CHANGE_FILE, write(fd, "x", 1) == 1 && !rename(STRESS_FILE, other) && !unlink(other));
}

static void sleep_briefly(struct dice *dice)
{
	const struct itimerspec soon = { { 0, 1000000 }, { 0, 1 + roll(dice, 5000000) } };
	__autoclose int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	uint64_t expiries;

	note(OP_SLEEP, !timerfd_settime(fd, 0, &soon, NULL) && !usleep(roll(dice, 2000)) &&
		       read(fd, &expiries, sizeof(expiries)) > 0);
}

static void *work(void *arg)
{
	static void (*const operations[])(struct dice *) = {
		send_datagrams, send_datagrams, send_datagrams, send_datagrams, send_datagrams,
		send_stream, send_stream, send_stream, send_stream, send_stream,
		fork_sender, fork_sender, change_file, sleep_briefly, sleep_briefly, exec_again,
	};
	struct dice *dice = arg;

	while (board->work-- > -OVERTIME)
		PICK(dice, operations)(dice);
	while (pause())
		;
	return NULL;
}

static void ignore(int signal)
{
}

INSIDE(worker)
{
	struct sigaction action = { .sa_handler = ignore };
	struct dice first, second;
	pthread_t thread;
	char host[8];

	/* Its sends must never be made from the host's namespace. */
	REQUIRE(!gethostname(host, sizeof(host)) && !strcmp(host, "box"));
	REQUIRE(sscanf(arg, ARGUMENT, &shared_fd, &first.state) == 2);
	board = work_board_map(shared_fd);
	stress_tallies = board->tallies;
	note(OP_EXEC, true);

	REQUIRE(!sigaction(SIG_INTERRUPT, &action, NULL));
	action.sa_flags = SA_RESTART;
	REQUIRE(!sigaction(SIG_RESTART, &action, NULL));
	mask_signals(SIG_UNBLOCK);
	second.state = dice_next(&first);
	pthread_create(&thread, NULL, work, &second);
	work(&first);
	return 1;
}

pid_t worker_start(const struct box *box, int board_fd, uint64_t seed)
{
	mask_signals(SIG_BLOCK);
	return box_call(box, "worker", ARGUMENT, board_fd, seed);
}
