// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "evidence/io.h"
#include "evidence/key_device.h"
#include "session/fs.h"
#include "session/loop.h"
#include "session/state.h"
#include "units.h"

#define VISIT_SECONDS		60
#define PATIENCE_DEFAULT	"5m"
#define PATIENCE_MAX		(86400 * NSEC_PER_SEC)
#define TURN_POLL_US		10000
#define RETRY_US		500000
#define REPORT_FD		3

struct report {
	int ret;
	struct pb_error err;
	struct device_answer answer;
};

/*
 * Sessions take turns: a card has few sessions and a TPM's device file one, and each must see
 * the count of wrong PINs that the last one left.  Whoever cannot get a turn goes without.
 */
static int take_turn(void)
{
	uint64_t limit = now_monotonic() + VISIT_SECONDS * NSEC_PER_SEC;
	char *folder __autofree = NULL;
	struct pb_error ignored;
	int fd;

	if (state_make(STATE_KEYS, &folder, &ignored) || !folder)
		return -1;
	fd = open(folder, FOLDER_FLAGS);
	while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK && time_left(limit))
		usleep(TURN_POLL_US);
	return fd;
}

static _Noreturn void visitor(const struct device *device, const struct device_request *request,
			      int link, pid_t parent)
{
	int null = open("/dev/null", O_RDWR);
	struct report report = {};

	if (null < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (link != REPORT_FD && dup3(link, REPORT_FD, O_CLOEXEC) < 0)
		_exit(EXIT_FAILURE);
	closefrom(REPORT_FD + 1);
	report.ret = device->serve(request, &report.answer, &report.err);
	_exit(io_write(REPORT_FD, &report, sizeof(report)) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static int await_report(const struct device *device, pid_t pid, int link, struct report *report,
			struct pb_error *err)
{
	struct pollfd ready = { .fd = link, .events = POLLIN };
	int events, ret = 0;

	events = TEMP_FAILURE_RETRY(poll(&ready, 1, VISIT_SECONDS * 1000));
	if (events <= 0) {
		kill(pid, SIGKILL);
		ret = pb_fail(err, ETIMEDOUT, "the %s did not answer in %d seconds", device->noun,
			      VISIT_SECONDS);
	} else if (io_read(link, report, sizeof(*report)) != sizeof(*report)) {
		ret = pb_fail(err, EIO, "the %s's library crashed", device->noun);
	}
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return ret;
}

static int visit(const struct device *device, const struct device_request *request,
		 struct device_answer *answer, struct pb_error *err)
{
	pid_t parent = getpid(), pid;
	struct report report = {};
	int link[2], ret;

	if (pipe2(link, O_CLOEXEC))
		return pb_fail_errno(err, "cannot reach the %s", device->noun);
	pid = fork();
	if (!pid)
		visitor(device, request, link[1], parent);
	close_fd(&link[1]);
	ret = pid < 0 ? pb_fail_errno(err, "cannot reach the %s", device->noun) :
			await_report(device, pid, link[0], &report, err);
	close_fd(&link[0]);
	if (ret)
		return ret;
	if (report.ret)
		*err = report.err;
	*answer = report.answer;
	return report.ret;
}

int device_visit(const struct device *device, const struct device_request *request,
		 struct device_answer *answer, struct pb_error *err)
{
	/* A look tries no PIN, and must not make the state folder. */
	int turn = request->task == DEVICE_LOOK ? -1 : take_turn();
	int ret = visit(device, request, answer, err);

	close_fd(&turn);
	return ret;
}

int device_patience(uint64_t *patience, struct pb_error *err)
{
	const char *text = getenv("PBOX_KEY_WAIT");

	if (pb_parse_duration(text && *text ? text : PATIENCE_DEFAULT, patience, err))
		return pb_context(err, "PBOX_KEY_WAIT");
	if (*patience > PATIENCE_MAX)
		return pb_fail_usage(err, "PBOX_KEY_WAIT: give at most 1d");
	return 0;
}

/* A Supervisor blocks these, and its loop is not running to read them. */
static bool told_to_end(void)
{
	sigset_t set;

	return !sigpending(&set) && (sigismember(&set, SIGINT) || sigismember(&set, SIGTERM));
}

static void announce_wait(struct pb_error cause, uint64_t patience)
{
	char text[PB_UNIT_SIZE];

	pb_context(&cause, "waiting up to %s to sign", pb_format_duration(patience, text));
	if (isatty(STDERR_FILENO))
		pb_error_print("pbox", &cause, false);
}

int device_persist(int (*attempt)(void *arg, struct pb_error *err), void *arg, uint64_t patience,
		   struct pb_error *err)
{
	uint64_t limit = now_monotonic() + patience;
	int ret = attempt(arg, err);

	if (ret && time_left(limit))
		announce_wait(*err, patience);
	while (ret && time_left(limit) && !told_to_end()) {
		usleep(RETRY_US);
		ret = attempt(arg, err);
	}
	return ret ? pb_context(err, "cannot sign") : 0;
}

static void add_words(char name[KEY_DEVICE_SIZE], const char *field, size_t len)
{
	size_t used = strlen(name);
	bool gap = used;

	for (size_t i = 0; i < len && used + 2 < KEY_DEVICE_SIZE; i++) {
		if (field[i] <= ' ' || field[i] > '~') {
			gap = used;
			continue;
		}
		if (gap)
			name[used++] = ' ';
		name[used++] = field[i];
		gap = false;
	}
	name[used] = '\0';
}

void device_name(struct device_answer *answer, const void *maker, size_t maker_len,
		 const void *model, size_t model_len)
{
	*answer->name = '\0';
	add_words(answer->name, maker, maker_len);
	add_words(answer->name, model, model_len);
}
