// SPDX-License-Identifier: GPL-2.0
/*
 * Races sandboxes' lives, their tasks, sends, verdicts and deadlines, signals, both
 * freezers, and unloading.  The seed fixes each process's choices, and not how
 * they interleave.  This file is the host; lib/stress.h has the other parts.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "kselftest.h"
#include "knob.h"
#include "module.h"
#include "stress.h"

static const char *const op_names[NR_STRESS_OPS] = {
	[OP_CREATE] = "create",
	[OP_DELETE] = "delete",
	[OP_CLOSE_OWNER] = "close the owner",
	[OP_FORK] = "fork",
	[OP_EXEC] = "exec",
	[OP_CHANGE_FILE] = "change a file",
	[OP_SLEEP] = "sleep",
	[OP_CONNECT] = "connect",
	[OP_SEND_STREAM] = "send on a stream",
	[OP_SEND_DATAGRAM] = "send a datagram",
	[OP_STREAM_ARRIVAL] = "receive from a stream",
	[OP_DATAGRAM_ARRIVAL] = "receive a datagram",
	[OP_APPROVE] = "approve",
	[OP_REJECT] = "reject",
	[OP_RIVAL_VERDICT] = "reject, as a second operator",
	[OP_ADD_RULE] = "add a rule",
	[OP_DELETE_RULE] = "delete a rule",
	[OP_DEADLINE] = "leave to the deadline",
	[OP_CANCEL] = "cancel",
	[OP_SIGNAL] = "signal",
	[OP_STOP] = "stop",
	[OP_KILL] = "kill",
	[OP_FREEZE_CGROUP] = "freeze the cgroup",
	[OP_FREEZE_SYSTEM] = "freeze the system",
	[OP_BUSY_DELETE] = "see a deletion refused",
	[OP_BUSY_RMMOD] = "see rmmod refused",
	[OP_RMMOD] = "rmmod",
	[OP_INSMOD] = "insmod",
};

static struct {
	struct tally tallies[NR_STRESS_OPS];
	struct lane_board lanes[STRESS_LANES];
} *board;

struct host {
	struct dice dice;
	struct pb_client *client;
	struct pb_error err;
	pid_t lanes[STRESS_LANES];
	uint64_t last_hold;
	unsigned int found;
};

static unsigned int lanes_in(enum lane_state state)
{
	unsigned int i, count = 0;

	for (i = 0; i < STRESS_LANES; i++)
		count += board->lanes[i].state == state;
	return count;
}

static bool is_a_lanes(const char *name)
{
	unsigned int i;

	for (i = 0; i < STRESS_LANES; i++)
		if (!strcmp(board->lanes[i].box.name, name))
			return true;
	return false;
}

static int found_sandbox(const struct pb_status *status, void *arg)
{
	((struct host *)arg)->found++;
	return 0;
}

static int found_rule(const struct pb_rule *rule, void *arg)
{
	((struct host *)arg)->found++;
	return 0;
}

static int found_hold(const struct pb_hold *hold, void *arg)
{
	struct host *host = arg;

	host->found++;
	if (is_a_lanes(hold->sandbox))
		host->last_hold = hold->id;
	return 0;
}

/* How many sandboxes, rules and holds there are. */
static unsigned int survey(struct host *host)
{
	host->found = 0;
	host->last_hold = 0;
	REQUIRE(!pb_sandbox_each(host->client, found_sandbox, host, &host->err));
	REQUIRE(!pb_rule_each(host->client, NULL, found_rule, host, &host->err));
	REQUIRE(!pb_hold_each(host->client, NULL, found_hold, host, &host->err));
	return host->found;
}

static void give_rival_verdict(struct host *host)
{
	int err;

	survey(host);
	if (!host->last_hold)
		return;
	err = pb_verdict(host->client, host->last_hold, PBOX_ACTION_DENY, PBOX_SCOPE_ONCE, &host->err);
	REQUIRE(note(OP_RIVAL_VERDICT, !err) || err == -ENOENT);
}

/*
 * The suspend gives up, with EBUSY, if a task will not freeze.  EAGAIN is from
 * before that: a modprobe that the kernel started has run for five seconds.
 */
static void freeze_system(void)
{
	REQUIRE(note(OP_FREEZE_SYSTEM, !knob_write("/sys/power/state", "freeze")) ||
		errno == EAGAIN);
}

static bool try_to_reload(struct host *host, bool resume_lanes)
{
	bool alive = lanes_in(LANE_ALIVE);
	int err = module_unload();
	unsigned int i;

	if (!note(OP_RMMOD, !err)) {
		REQUIRE(err == -EWOULDBLOCK);
		if (alive)
			note(OP_BUSY_RMMOD, true);
		return false;
	}
	/* No sandbox can have been made since. */
	REQUIRE(!lanes_in(LANE_ALIVE));

	/* Their next sandboxes race with the load. */
	for (i = 0; resume_lanes && i < STRESS_LANES; i++)
		board->lanes[i].state = LANE_BETWEEN;
	REQUIRE(note(OP_INSMOD, !module_load()));
	pb_client_close(host->client);
	REQUIRE(!pb_client_open(&host->client, &host->err));
	return true;
}

static void start_lanes(struct host *host)
{
	unsigned int i;

	memset(board->lanes, 0, sizeof(board->lanes));
	for (i = 0; i < STRESS_LANES; i++) {
		uint64_t seed = dice_next(&host->dice);

		host->lanes[i] = fork();
		REQUIRE(host->lanes[i] >= 0);
		if (host->lanes[i])
			continue;
		REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		lane_run(&board->lanes[i], seed);
		_exit(0);
	}
}

static bool lanes_run(struct host *host)
{
	bool running = false;
	unsigned int i;
	int status;

	for (i = 0; i < STRESS_LANES; i++) {
		if (host->lanes[i] && waitpid(host->lanes[i], &status, WNOHANG)) {
			REQUIRE(!status);
			host->lanes[i] = 0;
		}
		running |= host->lanes[i];
	}
	return running;
}

static unsigned int count_steps(void)
{
	unsigned int i, steps = 0;

	for (i = 0; i < STRESS_LANES; i++)
		steps += board->lanes[i].steps;
	return steps;
}

static void interfere(struct host *host, struct dice *dice, bool may_freeze)
{
	if (may_freeze && one_in(dice, 8))
		freeze_system();
	else if (one_in(dice, 2))
		give_rival_verdict(host);
	else if (lanes_in(LANE_ALIVE) || !lanes_in(LANE_DONE))
		try_to_reload(host, false);
}

static void run_round(struct host *host)
{
	struct dice dice = { dice_next(&host->dice) };
	unsigned int steps = 0;
	bool halfway = false;

	start_lanes(host);
	while (lanes_run(host)) {
		usleep(roll(&dice, 40000));
		if (lanes_in(LANE_PAUSED) == STRESS_LANES) {
			REQUIRE(EVENTUALLY(try_to_reload(host, true)));
			halfway = true;
		}
		/* A lane needs the module while it lays its wire. */
		if (lanes_in(LANE_STARTING) || steps == count_steps())
			continue;
		steps = count_steps();
		interfere(host, &dice, halfway);
	}
	REQUIRE(!survey(host));
	REQUIRE(EVENTUALLY(module_is_idle()));
}

static bool is_covered(void)
{
	unsigned int op;

	for (op = 0; op < NR_STRESS_OPS; op++)
		if (!board->tallies[op].succeeded)
			return false;
	return true;
}

static void run_rounds(struct dice dice)
{
	struct host host = { .dice = dice };
	unsigned int rounds;

	REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGKILL) && !pb_client_open(&host.client, &host.err));
	for (rounds = 0; seeded_wants_round(rounds, is_covered()); rounds++)
		run_round(&host);
	dprintf(STDOUT_FILENO, "# %u rounds\n", rounds);
	pb_client_close(host.client);
}

/* After a failure, so that later tests find the module loaded and no sandbox. */
static void clean_up(void)
{
	unsigned int i;

	module_load();
	for (i = 0; i < STRESS_LANES; i++) {
		struct box *box = &board->lanes[i].box;

		memset(box->mounts, 0, sizeof(box->mounts));
		box->config.cgroup_fd = -1;
		box->keeper = 0;
		if (!access(box->cgroup, F_OK) && !pb_client_open(&box->client, &box->err))
			box_destroy(box);
	}
}

int main(void)
{
	struct dice dice;
	unsigned int op;
	int status;
	pid_t pid;

	ksft_print_header();
	ksft_set_plan(2);
	dice = seeded_start();
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	REQUIRE(board != MAP_FAILED);
	stress_tallies = board->tallies;
	REQUIRE(!knobs_set(freezer_knobs, NR_FREEZER_KNOBS));

	pid = fork();
	if (!pid) {
		run_rounds(dice);
		_exit(0);
	}
	status = box_wait(pid);
	if (status)
		clean_up();
	knobs_restore(freezer_knobs, NR_FREEZER_KNOBS);

	for (op = 0; op < NR_STRESS_OPS; op++)
		tally_print(&board->tallies[op], op_names[op]);
	ksft_test_result(!status, "the_invariants_hold\n");
	ksft_test_result(is_covered(), "every_operation_succeeded\n");
	ksft_finished();
}
