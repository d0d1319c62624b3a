// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "control/protocol.h"
#include "evidence/evidence.h"
#include "meter/account.h"
#include "meter/card.h"
#include "meter/reader.h"
#include "meter/sharing.h"
#include "session/alloc.h"
#include "session/fs.h"

#define LINK_FD		3
#define MESSAGE_MAX	(256 << 20)
#define STAT_MAX	(16 << 20)
/* A driver takes seconds to wake each of its cards. */
#define ANSWER_SECONDS	120
#define END_MSEC	5000

/**
 * struct reading - the process's state
 * @account: what it has read
 * @sharing: by meter, a card's first finding that it is shared, or else its last
 * @supervisor: its parent
 * @began: the real time of the session's start
 * @busy: and the host's CPU time then
 */
struct reading {
	struct account account;
	json_t *sharing[METERS_MAX];
	pid_t supervisor;
	uint64_t began;
	int64_t busy;
};

/* A message is its length, and then JSON. */
static bool put(int link, json_t *message)
{
	__autojson json_t *owned = must(message);
	__autofree char *text = must(json_dumps(owned, JSON_COMPACT));
	size_t len = strlen(text);
	ssize_t sent = send(link, &len, sizeof(len), MSG_NOSIGNAL);

	for (size_t at = 0; sent > 0 && at < len; at += sent) {
		do {
			sent = send(link, text + at, len - at, MSG_NOSIGNAL);
		} while (sent < 0 && errno == EINTR);
	}
	return sent > 0;
}

static bool get_bytes(int link, void *data, size_t len)
{
	for (size_t at = 0; at < len;) {
		ssize_t got = read(link, (char *)data + at, len - at);

		if (!got)
			errno = EPIPE;
		if (got <= 0 && errno != EINTR)
			return false;
		if (got > 0)
			at += got;
	}
	return true;
}

static json_t *get(int link)
{
	__autofree char *text = NULL;
	size_t len;

	if (!get_bytes(link, &len, sizeof(len)) || len > MESSAGE_MAX)
		return NULL;
	text = must(malloc(len + 1));
	return get_bytes(link, text, len) ? json_loadb(text, len, 0, NULL) : NULL;
}

static uint64_t now_boot(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_BOOTTIME, &ts);
	return ts.tv_sec * NSEC_PER_SEC + ts.tv_nsec;
}

static int64_t host_busy(void)
{
	__autofree char *stat = read_file(AT_FDCWD, "/proc/stat", STAT_MAX);

	return sharing_busy_usec(stat);
}

static void look_at_cards(struct reading *reading)
{
	const struct meters *meters = &reading->account.meters;

	for (unsigned int i = 0; i < meters->count; i++) {
		json_t **last = &reading->sharing[i];

		if (!meters->all[i].card || json_is_true(json_object_get(*last, "shared")))
			continue;
		json_decref(*last);
		*last = sharing_of_card(&meters->all[i], reading->supervisor);
	}
}

static json_t *conclude(struct reading *reading)
{
	int64_t busy = host_busy();
	json_t *doc = account_to_json(&reading->account, reading->began);

	look_at_cards(reading);
	for (unsigned int i = 0; i < reading->account.meters.count; i++)
		json_object_update(json_array_get(json_object_get(doc, "devices"), i),
				   reading->sharing[i]);
	if (busy >= 0 && reading->busy >= 0)
		xjson_set(doc, "host_cpu_usec", json_integer(busy - reading->busy));
	return doc;
}

static json_t *obey(struct reading *reading, const json_t *order)
{
	struct account *account = &reading->account;
	uint64_t time = now_boot();

	switch (json_integer_value(json_object_get(order, "step"))) {
	case READER_IDLE:
		account_idle(account, time);
		break;
	case READER_START:
		reading->began = now_real();
		account_start(account, time);
		reading->busy = host_busy();
		look_at_cards(reading);
		break;
	case READER_TASK_BEGIN:
		account_task_begin(account, json_string_value(json_object_get(order, "name")), time);
		break;
	case READER_TASK_END:
		account_task_end(account, json_integer_value(json_object_get(order, "task")), time);
		break;
	default:
		account_stop(account, time);
		return conclude(reading);
	}
	return json_object();
}

/* The readings fall on the edges of the series' slots. */
static uint64_t next_poll(const struct account *account)
{
	uint64_t time = now_boot();

	return time + SERIES_INTERVAL - (time - account->session.begin) % SERIES_INTERVAL;
}

static void serve(struct reading *reading)
{
	struct account *account = &reading->account;
	uint64_t due = next_poll(account);

	while (!account->session.to) {
		struct pollfd link = { .fd = LINK_FD, .events = POLLIN };
		uint64_t time = now_boot();
		__autojson json_t *order = NULL;

		if (time >= due) {
			account_poll(account, time);
			look_at_cards(reading);
			due = next_poll(account);
		} else if (poll(&link, 1, (int)((due - time) / MSEC) + 1) > 0) {
			order = get(LINK_FD);
			if (!order || !put(LINK_FD, obey(reading, order)))
				return;
		}
	}
}

static json_t *survey(const struct meters *meters)
{
	json_t *cards = must(json_array()), *found = must(json_pack("{so}", "cards", cards));

	for (unsigned int i = 0; i < meters->count; i++) {
		struct meter *meter = &meters->all[i];
		struct pb_error err;
		uint64_t raw;

		if (!meter->card)
			continue;
		xjson_append(cards, json_incref(meter->card));
		if (meter->source->read(meter, &raw, &err)) {
			pb_context(&err, "%s", meter->name);
			xjson_set(found, "lacks", evidence_text(err.text, strlen(err.text)));
		}
	}
	return found;
}

/* It keeps nothing of the Supervisor's open, and what a library prints is lost. */
static int settle(int link, pid_t supervisor)
{
	int null = open("/dev/null", O_RDWR);

	for (int fd = 0; fd < LINK_FD; fd++) {
		if (dup2(null, fd) < 0)
			return -1;
	}
	if (dup2(link, LINK_FD) < 0 || fcntl(LINK_FD, F_SETFD, FD_CLOEXEC))
		return -1;
	closefrom(LINK_FD + 1);
	return prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != supervisor ? -1 : 0;
}

static _Noreturn void reader_main(int link, pid_t supervisor, const struct meters *meters,
				  char *const *wanted)
{
	struct reading reading = { .account.meters = *meters, .supervisor = supervisor };
	struct pb_error err;

	if (settle(link, supervisor))
		_exit(EXIT_FAILURE);
	if (meters_find_cards(&reading.account.meters, wanted, &err))
		put(LINK_FD, protocol_error(&err));
	else if (!chdir("/") && put(LINK_FD, survey(&reading.account.meters)))
		serve(&reading);
	_exit(EXIT_SUCCESS);
}

static int take_answer(struct reader *reader, json_t **answer, struct pb_error *err)
{
	__autojson json_t *message = get(reader->link);

	if (!message && errno == EAGAIN)
		return pb_fail(err, ETIMEDOUT, "the energy meters gave no answer for %d s",
			       ANSWER_SECONDS);
	if (!message)
		return pb_fail(err, EPIPE, "the process that read the energy meters died");
	if (protocol_failure(message, err))
		return -err->code;
	if (answer)
		*answer = json_incref(message);
	return 0;
}

int reader_open(struct reader *reader, struct loop *loop, const struct meters *meters,
		char *const *wanted, json_t **found, struct pb_error *err)
{
	struct timeval patience = { .tv_sec = ANSWER_SECONDS };
	pid_t supervisor = getpid(), pid;
	int link[2];

	*reader = (struct reader){ .link = -1 };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link))
		return pb_fail_errno(err, "cannot start to read the energy meters");
	reader->link = link[0];
	pid = setsockopt(link[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ?: fork();
	if (!pid)
		reader_main(link[1], supervisor, meters, wanted);
	close_fd(&link[1]);
	if (pid < 0)
		return pb_fail_errno(err, "cannot start to read the energy meters");
	loop_watch(loop, &reader->process, pid);
	return take_answer(reader, found, err);
}

int reader_ask(struct reader *reader, enum reader_step step, json_t *fields, json_t **answer,
	       struct pb_error *err)
{
	json_t *order = fields ?: must(json_object());

	xjson_set(order, "step", json_integer(step));
	/* If that fails, so does what follows. */
	put(reader->link, order);
	return take_answer(reader, answer, err);
}

/* One that is stuck in a driver is left to the loop, which reaps any child. */
void reader_close(struct reader *reader)
{
	pid_t pid = reader->process.pid;
	__autoclose int process = -1;

	close_fd(&reader->link);
	if (!reader->process.running)
		return;
	loop_unwatch(&reader->process);
	process = (int)syscall(SYS_pidfd_open, pid, 0);
	kill(pid, SIGKILL);
	poll(&(struct pollfd){ .fd = process, .events = POLLIN }, 1, process < 0 ? 0 : END_MSEC);
	waitpid(pid, NULL, WNOHANG);
}
