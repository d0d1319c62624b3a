/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of stress_test.c.  A lane is a process that makes one sandbox after
 * another on its own wire, and is their operator.  Workers run in them.  The
 * lane's ledger compares what was sent, what was decided and what arrived.
 */
#ifndef SELFTESTS_STRESS_H
#define SELFTESTS_STRESS_H

#include "seeded.h"
#include "wire.h"

#define STRESS_LANES	3
/* Sandboxes that a lane makes in a round, and its workers' operations in each. */
#define STRESS_LIVES	4
#define STRESS_WORK	30
#define STRESS_TAGS	8192
#define STRESS_FILE	"/pbox-stress"

/* Bytes for the first are approved hold by hold.  The second gets rules, and verdicts of any scope. */
#define STRICT_PORT	WIRE_PORT
#define LOOSE_PORT	(WIRE_PORT + 1)

enum stress_op {
	OP_CREATE, OP_DELETE, OP_CLOSE_OWNER,
	OP_FORK, OP_EXEC, OP_CHANGE_FILE, OP_SLEEP,
	OP_CONNECT, OP_SEND_STREAM, OP_SEND_DATAGRAM, OP_STREAM_ARRIVAL, OP_DATAGRAM_ARRIVAL,
	OP_APPROVE, OP_REJECT, OP_RIVAL_VERDICT, OP_ADD_RULE, OP_DELETE_RULE, OP_DEADLINE,
	OP_CANCEL, OP_SIGNAL, OP_STOP, OP_KILL, OP_FREEZE_CGROUP, OP_FREEZE_SYSTEM,
	OP_BUSY_DELETE, OP_BUSY_RMMOD, OP_RMMOD, OP_INSMOD,
	NR_STRESS_OPS
};

/* A message is this, and then bytes that follow from its tag. */
struct message_head {
	uint32_t tag;
	uint32_t length;	/* of the whole */
};

#define MESSAGE_MAX	(PBOX_CHUNK_MAX + 4096)

static inline uint8_t message_byte(uint32_t tag, size_t offset)
{
	return tag * 31 + offset % 251;
}

enum lane_state { LANE_STARTING, LANE_BETWEEN, LANE_ALIVE, LANE_PAUSED, LANE_DONE };

/**
 * struct lane_board - what a lane shares with the host
 * @state: it is LANE_ALIVE only while its sandbox is sure to exist
 * @steps: counts the times that its workers have got on
 * @box: a copy, to clean up by if the lane fails
 */
struct lane_board {
	_Atomic enum lane_state state;
	_Atomic unsigned int steps;
	struct box box;
};

/**
 * struct work_board - what a lane shares with its workers, in a file of their /run
 * @tallies: theirs, until the lane ends
 * @work: operations that they have yet to begin
 * @tags: how many have been taken
 * @exec_in_child: Linux cannot freeze a task whose exec waits for its other, frozen,
 *	threads.  So while the host may freeze the system, only a child execs.
 * @refused: by tag: its send failed
 */
struct work_board {
	struct tally tallies[NR_STRESS_OPS];
	_Atomic int work;
	_Atomic unsigned int tags;
	bool exec_in_child;
	bool refused[STRESS_TAGS];
};

/* By operation; shared between processes. */
extern struct tally *stress_tallies;

static inline bool note(enum stress_op op, bool succeeded)
{
	return tally_add(&stress_tallies[op], succeeded);
}

/* stress_worker.c */
struct work_board *work_board_map(int fd);
/* A process of two threads.  The caller blocks SIG_RESTART and SIG_INTERRUPT from now on. */
pid_t worker_start(const struct box *box, int board_fd, uint64_t seed);

/*
 * stress_lane.c.  Halfway it becomes LANE_PAUSED, and waits for the host to change that.
 * From then on the host may freeze the system.
 */
void lane_run(struct lane_board *shared, uint64_t seed);

/* stress_ledger.c */

struct ledger_hold {
	uint64_t id;
	enum pbox_hold_kind kind;
	uint16_t port;
	uint32_t length, shown, tag;
	bool neglected;		/* the lane leaves it to its deadline */
	bool allowed, denied;	/* by a verdict of the lane's that succeeded */
	bool settled;
	enum pbox_outcome outcome;
};

struct ledger_stream {
	int fd;
	uint16_t port;
	struct message_head head;
	size_t offset;		/* in the message */
};

/**
 * struct ledger - a lane's records
 * @board: the workers' records
 * @holds: those of the present sandbox, oldest first
 * @nr_holds: how many
 * @counters: what the events say that the sandbox's counters are
 * @loosened: the lane has allowed more than single holds for LOOSE_PORT
 * @tags: what became of each message, over all the lane's sandboxes
 * @connects: approved connections to STRICT_PORT
 * @accepts: those that were made
 * @tcp: servers, by port
 * @udp: likewise
 * @streams: open connections
 * @nr_streams: how many
 */
struct ledger {
	const struct work_board *board;
	struct ledger_hold holds[STRESS_TAGS];
	unsigned int nr_holds;
	uint64_t counters[__PBOX_COUNTER_COUNT];
	bool loosened;
	struct {
		bool approved, arrived, excused;
	} tags[STRESS_TAGS];
	unsigned int connects, accepts;
	int tcp[2], udp[2];
	struct ledger_stream streams[512];
	unsigned int nr_streams;
};

#define LEDGER_EVENTS	(PBOX_EVENT_BIT(PBOX_EVENT_EXEC) | PBOX_EVENT_BIT(PBOX_EVENT_FILE) | \
			 PBOX_EVENT_BIT(PBOX_EVENT_HELD) | PBOX_EVENT_BIT(PBOX_EVENT_PAYLOAD) | \
			 PBOX_EVENT_BIT(PBOX_EVENT_SETTLED))

void ledger_open(struct ledger *ledger, struct wire *w, const struct work_board *board);
/* A pb_event_fn. */
int ledger_event(const struct pb_event *event, void *ledger);
/* Takes what has reached the outside. */
void ledger_receive(struct ledger *ledger);
/* After a sandbox's last event.  @last is its last status, or NULL.  Ready for the next one. */
void ledger_audit(struct ledger *ledger, const struct pb_status *last);
void ledger_close(struct ledger *ledger);

#endif /* SELFTESTS_STRESS_H */
