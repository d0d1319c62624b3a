// SPDX-License-Identifier: GPL-2.0
/* A lane of the stress test: the life of each sandbox, and what its operator does meanwhile. */
#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "knob.h"
#include "stress.h"

#define WORKERS		2
#define STEP_MS		10
#define NSEC_PER_MSEC	1000000ULL
/* The module may be in the middle of a load, and the system frozen. */
#define STALL_SECONDS	(4 * BOX_PATIENCE_MS / 1000)

struct lane {
	struct wire wire;
	struct ledger ledger;
	struct lane_board *shared;
	struct work_board *board;
	int board_fd;
	struct dice dice;
	struct pb_client *operator;	/* gets the ledger's events, and gives the verdicts */
	struct pb_error err;
	pid_t workers[WORKERS];
	unsigned int next_hold;		/* the ledger's first that has not been answered */
	bool frozen, stopped, owner_lags;
};

static bool is_frozen(const struct box *box)
{
	char path[PATH_MAX], text[128];

	snprintf(path, sizeof(path), "%s/cgroup.events", box->cgroup);
	REQUIRE(!knob_read(path, text, sizeof(text)));
	return strstr(text, "frozen 1");
}

static bool has_joined(const struct box *box, pid_t pid)
{
	char path[64], text[256];

	snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
	REQUIRE(!knob_read(path, text, sizeof(text)));
	return strstr(text, box->name);
}

/* An unload is reported ahead of the events that came before it. */
static void take_events(struct lane *lane)
{
	int count;

	while ((count = pb_client_dispatch(lane->operator, &lane->err)))
		REQUIRE(count > 0 || (count == -ESHUTDOWN && lane->shared->state != LANE_ALIVE));
}

static void start_worker(struct lane *lane, unsigned int i)
{
	const struct box *box = &lane->wire.box;

	lane->workers[i] = worker_start(box, lane->board_fd, dice_next(&lane->dice));
	REQUIRE(lane->workers[i] > 0);
	/* Or it might join after the sandbox's end. */
	REQUIRE(EVENTUALLY(has_joined(box, lane->workers[i])));
}

/* Holds */

static void give_verdict(struct lane *lane, struct ledger_hold *hold)
{
	struct dice *dice = &lane->dice;
	bool allow = !one_in(dice, 4);
	enum pbox_scope scope = PBOX_SCOPE_ONCE;
	int err;

	if (hold->port == LOOSE_PORT)
		scope = roll(dice, PBOX_SCOPE_DESTINATION + 1);
	else if (!allow)
		scope = roll(dice, PBOX_SCOPE_FLOW + 1);
	lane->ledger.loosened |= allow && scope != PBOX_SCOPE_ONCE;

	err = pb_verdict(lane->operator, hold->id, allow ? PBOX_ACTION_ALLOW : PBOX_ACTION_DENY, scope,
			 &lane->err);
	REQUIRE(!err || err == -ENOENT);
	note(allow ? OP_APPROVE : OP_REJECT, !err);
	hold->allowed = allow && !err;
	hold->denied = !allow && !err;

	/* A hold that another is settling is gone a moment before its event comes. */
	take_events(lane);
	REQUIRE(err || hold->settled);
	if (one_in(dice, 8))
		REQUIRE(pb_verdict(lane->operator, hold->id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE,
				   &lane->err) == -ENOENT);
}

static void answer_holds(struct lane *lane)
{
	bool expires = lane->wire.box.config.hold_timeout < NSEC_PER_SEC;
	unsigned int end = lane->ledger.nr_holds;

	while (lane->next_hold < end && !one_in(&lane->dice, 6)) {
		struct ledger_hold *hold = &lane->ledger.holds[lane->next_hold++];

		if (expires && one_in(&lane->dice, 8))
			hold->neglected = true;
		else
			give_verdict(lane, hold);
	}
}

/* Disturbances */

static pid_t some_worker(struct lane *lane)
{
	return PICK(&lane->dice, lane->workers);
}

static void signal_worker(struct lane *lane)
{
	note(OP_SIGNAL, !kill(some_worker(lane), one_in(&lane->dice, 2) ? SIG_RESTART : SIG_INTERRUPT));
}

static void stop_worker(struct lane *lane)
{
	lane->stopped = note(OP_STOP, !kill(some_worker(lane), SIGSTOP));
}

static void replace_worker(struct lane *lane)
{
	unsigned int i = roll(&lane->dice, WORKERS);

	kill(lane->workers[i], SIGKILL);
	REQUIRE(note(OP_KILL, box_wait(lane->workers[i]) == 128 + SIGKILL));
	start_worker(lane, i);
}

static void freeze(struct lane *lane)
{
	REQUIRE(!box_write_cgroup(&lane->wire.box, "cgroup.freeze", "1"));
	lane->frozen = true;
}

static void resume(struct lane *lane)
{
	unsigned int i;

	if (lane->frozen) {
		note(OP_FREEZE_CGROUP, is_frozen(&lane->wire.box));
		REQUIRE(!box_write_cgroup(&lane->wire.box, "cgroup.freeze", "0"));
	}
	for (i = 0; lane->stopped && i < WORKERS; i++)
		kill(lane->workers[i], SIGCONT);
	lane->frozen = false;
	lane->stopped = false;
}

static void add_rule(struct lane *lane)
{
	static const char *const addresses[] = { OUTSIDE4, "192.0.2.0/24", "[2001:db8::]/32" };
	enum pbox_action action = roll(&lane->dice, PBOX_ACTION_ALLOW + 1);
	struct pb_dest dest;

	REQUIRE(!pb_parse_dest(PICK(&lane->dice, addresses), &dest, &lane->err));
	dest.port = LOOSE_PORT;
	lane->ledger.loosened |= action == PBOX_ACTION_ALLOW;
	REQUIRE(note(OP_ADD_RULE, !pb_rule_add(lane->operator, lane->wire.box.name, action, &dest,
					       NULL, &lane->err)));
}

static void delete_rule(struct lane *lane)
{
	int err = pb_rule_del(lane->operator, lane->wire.box.name, 1 + roll(&lane->dice, 3),
			      &lane->err);

	REQUIRE(note(OP_DELETE_RULE, !err) || err == -ENOENT);
}

/* With so small a buffer, a few unread events make the sandbox wait. */
static void toggle_owner_lag(struct lane *lane)
{
	struct box *box = &lane->wire.box;
	int size = lane->owner_lags ? 8 << 20 : 8 << 10;

	REQUIRE(!setsockopt(pb_client_fd(box->client), SOL_SOCKET, SO_RCVBUFFORCE, &size,
			    sizeof(size)));
	lane->owner_lags = !lane->owner_lags;
}

static void catch_owner_up(struct lane *lane)
{
	struct box *box = &lane->wire.box;
	int count;

	if (lane->owner_lags)
		toggle_owner_lag(lane);
	while ((count = pb_client_dispatch(box->client, &box->err)))
		REQUIRE(count > 0 || count == -ENOBUFS);
}

static void delete_too_soon(struct lane *lane)
{
	struct box *box = &lane->wire.box;

	catch_owner_up(lane);
	REQUIRE(note(OP_BUSY_DELETE, pb_sandbox_del(box->client, box->name, NULL, &box->err) == -EBUSY));
}

static void disturb(struct lane *lane)
{
	static void (*const disturbances[])(struct lane *) = {
		signal_worker, signal_worker, signal_worker, signal_worker, signal_worker,
		stop_worker, freeze, freeze, add_rule, delete_rule, delete_rule, delete_too_soon,
		toggle_owner_lag, toggle_owner_lag, replace_worker,
	};

	PICK(&lane->dice, disturbances)(lane);
}

static void operate(struct lane *lane)
{
	struct pollfd events = { pb_client_fd(lane->operator), POLLIN };

	poll(&events, 1, STEP_MS);
	take_events(lane);
	answer_holds(lane);
	if (one_in(&lane->dice, 2)) {
		resume(lane);
		catch_owner_up(lane);
	}
}

/* Lives */

static bool is_unloaded(int err)
{
	return err == -ENOENT || err == -ENODEV || err == -ESHUTDOWN;
}

static bool try_to_create(struct lane *lane)
{
	struct box *box = &lane->wire.box;
	int err;

	pb_client_close(box->client);
	box->client = NULL;
	/* Asking for a family that is missing would run modprobe. */
	if (access("/sys/module/pbox", F_OK))
		return false;
	err = pb_client_open(&box->client, &box->err);
	if (!err) {
		pb_client_on_event(box->client, box_ignore_event, NULL);
		err = pb_sandbox_new(box->client, &box->config, NULL, &box->err);
	}
	REQUIRE(!err || is_unloaded(err));
	return note(OP_CREATE, !err);
}

static void begin_life(struct lane *lane)
{
	static const uint64_t timeouts[] = {
		10 * NSEC_PER_MSEC, 40 * NSEC_PER_MSEC, 100 * NSEC_PER_MSEC,
		PBOX_HOLD_TIMEOUT_DEFAULT_NS,
	};
	static const uint64_t resolutions[] = { PBOX_RESOLUTION_DEFAULT_NS, 5 * NSEC_PER_MSEC };
	struct box *box = &lane->wire.box;
	struct dice *dice = &lane->dice;
	unsigned int i;

	box->config.owned = !one_in(dice, 3);
	box->config.hold_timeout = one_in(dice, 16) ? 0 : PICK(dice, timeouts);
	box->config.net_mode = one_in(dice, 16) ? PBOX_NET_OFF : PBOX_NET_HOLD;
	box->config.clock_resolution = PICK(dice, resolutions);
	box->config.has_clock_start = one_in(dice, 2);
	box->config.clock_start = dice_next(dice) % PBOX_CLOCK_START_MAX_NS;
	REQUIRE(EVENTUALLY(try_to_create(lane)) || EVENTUALLY(try_to_create(lane)));
	lane->shared->state = LANE_ALIVE;

	REQUIRE(!pb_client_open(&lane->operator, &lane->err));
	pb_client_on_event(lane->operator, ledger_event, &lane->ledger);
	REQUIRE(!pb_listen(lane->operator, box->name, LEDGER_EVENTS, &lane->err));
	lane->next_hold = 0;
	lane->board->work = STRESS_WORK;
	for (i = 0; i < WORKERS; i++)
		start_worker(lane, i);
}

/* Disturbances come as the workers get on, so that on a slow machine they are not starved. */
static void live(struct lane *lane)
{
	time_t moved = time(NULL);
	int work = STRESS_WORK;

	while (work > 0) {
		operate(lane);
		if (work == lane->board->work) {
			REQUIRE(time(NULL) - moved < STALL_SECONDS);
			continue;
		}
		work = lane->board->work;
		moved = time(NULL);
		lane->shared->steps++;
		ledger_receive(&lane->ledger);
		disturb(lane);
	}
}

/* The kill is repeated, as Linux lets a child that is being forked escape it. */
static bool try_to_delete(struct box *box, struct pb_status *last)
{
	int err;

	REQUIRE(!box_write_cgroup(box, "cgroup.kill", "1"));
	err = pb_sandbox_del(box->client, box->name, last, &box->err);
	REQUIRE(!err || err == -EBUSY);
	return note(OP_DELETE, !err);
}

static bool is_gone(struct lane *lane)
{
	struct pb_status status;
	int err = pb_sandbox_get(lane->operator, lane->wire.box.name, &status, &lane->err);

	REQUIRE(!err || is_unloaded(err));
	return err;
}

/* The lane adopts what its workers leave. */
static void reap_workers(struct lane *lane)
{
	unsigned int i;
	int status;

	for (i = 0; i < WORKERS; i++) {
		status = box_wait(lane->workers[i]);
		/* An exec fails in a sandbox that is ending. */
		REQUIRE(status == 128 + SIGKILL || (status == 127 && !lane->wire.box.client));
	}
	while (waitpid(-1, &status, WNOHANG) > 0)
		REQUIRE(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : !WEXITSTATUS(status));
}

static void end_life(struct lane *lane)
{
	struct box *box = &lane->wire.box;
	bool orphaned = box->config.owned && one_in(&lane->dice, 2);
	struct pb_status last;

	lane->shared->state = LANE_BETWEEN;
	if (orphaned) {
		pb_client_close(box->client);
		box->client = NULL;
		REQUIRE(note(OP_CLOSE_OWNER, EVENTUALLY(is_gone(lane))));
	} else {
		catch_owner_up(lane);
		REQUIRE(EVENTUALLY(try_to_delete(box, &last)));
	}
	reap_workers(lane);
	take_events(lane);
	ledger_audit(&lane->ledger, orphaned ? NULL : &last);
	REQUIRE(access(STRESS_FILE, F_OK) && errno == ENOENT);

	pb_client_close(lane->operator);
	pb_client_close(box->client);
	box->client = NULL;
	REQUIRE(!box_write_cgroup(box, "cgroup.freeze", "0"));
	lane->frozen = false;
	lane->stopped = false;
	lane->owner_lags = false;
}

static void open_board(struct lane *lane)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/root/run", lane->wire.box.keeper);
	lane->board_fd = open(path, O_TMPFILE | O_RDWR, 0600);
	REQUIRE(!ftruncate(lane->board_fd, sizeof(*lane->board)));
	lane->board = work_board_map(lane->board_fd);
}

static void close_board(struct lane *lane)
{
	unsigned int op;

	for (op = 0; op < NR_STRESS_OPS; op++)
		tally_merge(&stress_tallies[op], &lane->board->tallies[op]);
	munmap(lane->board, sizeof(*lane->board));
	close(lane->board_fd);
}

/* The wire goes with the sandbox's network namespace, so it shows a reference that was leaked. */
static void remove_wire(struct lane *lane)
{
	__autoclose int outside = wire_outside(&lane->wire, SOCK_DGRAM, 0);
	struct ifreq request = { .ifr_name = "wire" };

	ledger_close(&lane->ledger);
	REQUIRE(!ioctl(outside, SIOCGIFINDEX, &request));
	REQUIRE(!wire_destroy(&lane->wire));
	REQUIRE(EVENTUALLY(ioctl(outside, SIOCGIFINDEX, &request)));
}

void lane_run(struct lane_board *shared, uint64_t seed)
{
	struct lane *lane = calloc(1, sizeof(*lane));
	unsigned int life;

	REQUIRE(lane && !prctl(PR_SET_CHILD_SUBREAPER, 1));
	lane->shared = shared;
	lane->dice.state = seed;
	REQUIRE(!wire_prepare(&lane->wire));
	lane->shared->box = lane->wire.box;
	lane->wire.uncontained = true;
	REQUIRE(!wire_start(&lane->wire));
	wire_kill_puppet(&lane->wire, SIGKILL);
	open_board(lane);
	ledger_open(&lane->ledger, &lane->wire, lane->board);

	for (life = 0; life < STRESS_LIVES; life++) {
		begin_life(lane);
		live(lane);
		end_life(lane);
		if (life + 1 != STRESS_LIVES / 2)
			continue;
		lane->board->exec_in_child = true;
		lane->shared->state = LANE_PAUSED;
		while (lane->shared->state == LANE_PAUSED)
			poll(NULL, 0, 5 * STEP_MS);
	}
	close_board(lane);
	remove_wire(lane);
	lane->shared->state = LANE_DONE;
	free(lane);
}
