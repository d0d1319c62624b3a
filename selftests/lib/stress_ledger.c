// SPDX-License-Identifier: GPL-2.0
/* The stress test's invariants over events, counters and the bytes that arrive. */
#include "stress.h"

static const enum pbox_counter outcome_counters[] = {
	[PBOX_OUTCOME_APPROVED] = PBOX_COUNTER_APPROVED,
	[PBOX_OUTCOME_REJECTED] = PBOX_COUNTER_REJECTED,
	[PBOX_OUTCOME_EXPIRED] = PBOX_COUNTER_EXPIRED,
	[PBOX_OUTCOME_CANCELLED] = PBOX_COUNTER_CANCELLED,
};

void ledger_open(struct ledger *ledger, struct wire *w, const struct work_board *board)
{
	unsigned int i;

	ledger->board = board;
	for (i = 0; i < ARRAY_SIZE(ledger->tcp); i++) {
		ledger->tcp[i] = wire_outside(w, SOCK_STREAM | SOCK_NONBLOCK, STRICT_PORT + i);
		ledger->udp[i] = wire_outside(w, SOCK_DGRAM | SOCK_NONBLOCK, STRICT_PORT + i);
		REQUIRE(!listen(ledger->tcp[i], ARRAY_SIZE(ledger->streams)));
	}
}

void ledger_close(struct ledger *ledger)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(ledger->tcp); i++) {
		close(ledger->tcp[i]);
		close(ledger->udp[i]);
	}
}

static void check_body(uint32_t tag, size_t offset, const uint8_t *bytes, size_t size)
{
	size_t i;

	for (i = 0; i < size; i++)
		REQUIRE(offset + i < sizeof(struct message_head) ||
			bytes[i] == message_byte(tag, offset + i));
}

static struct ledger_hold *waiting_hold(struct ledger *ledger, uint64_t id)
{
	unsigned int i = ledger->nr_holds;

	while (i && ledger->holds[i - 1].id != id)
		i--;
	REQUIRE(i && !ledger->holds[i - 1].settled);
	return &ledger->holds[i - 1];
}

static void record_held(struct ledger *ledger, const struct pb_hold *hold)
{
	REQUIRE(ledger->nr_holds < ARRAY_SIZE(ledger->holds));
	REQUIRE(!ledger->nr_holds || ledger->holds[ledger->nr_holds - 1].id < hold->id);
	ledger->holds[ledger->nr_holds++] = (struct ledger_hold){
		.id = hold->id, .kind = hold->kind, .port = hold->dest.port, .length = hold->length,
	};
	ledger->counters[PBOX_COUNTER_HOLDS]++;
}

static void record_payload(struct ledger *ledger, const struct pb_event *event)
{
	struct ledger_hold *hold = waiting_hold(ledger, event->hold.id);
	struct message_head head;

	REQUIRE(event->offset == hold->shown);
	if (!hold->shown) {
		REQUIRE(event->data_len >= sizeof(head));
		memcpy(&head, event->data, sizeof(head));
		REQUIRE(head.tag < STRESS_TAGS && head.length == hold->length);
		hold->tag = head.tag;
	}
	check_body(hold->tag, hold->shown, event->data, event->data_len);
	hold->shown += event->data_len;
}

static void record_settled(struct ledger *ledger, const struct pb_event *event)
{
	struct ledger_hold *hold = waiting_hold(ledger, event->hold.id);

	REQUIRE(hold->shown == hold->length && event->outcome < ARRAY_SIZE(outcome_counters));
	hold->settled = true;
	hold->outcome = event->outcome;
	ledger->counters[outcome_counters[hold->outcome]]++;
	if (hold->outcome == PBOX_OUTCOME_CANCELLED)
		note(OP_CANCEL, true);
	if (hold->neglected)
		note(OP_DEADLINE, hold->outcome == PBOX_OUTCOME_EXPIRED);
}

int ledger_event(const struct pb_event *event, void *arg)
{
	struct ledger *ledger = arg;

	switch (event->type) {
	case PBOX_EVENT_EXEC:
		ledger->counters[PBOX_COUNTER_EXECS]++;
		break;
	case PBOX_EVENT_FILE:
		REQUIRE(event->file_class == PBOX_FILE_REDIRECTED);
		ledger->counters[PBOX_COUNTER_FILES_REDIRECTED]++;
		break;
	case PBOX_EVENT_HELD:
		record_held(ledger, &event->hold);
		break;
	case PBOX_EVENT_PAYLOAD:
		record_payload(ledger, event);
		break;
	default:
		REQUIRE(event->type == PBOX_EVENT_SETTLED);
		record_settled(ledger, event);
	}
	return 0;
}

static void record_arrival(struct ledger *ledger, const struct message_head *head, uint16_t port)
{
	REQUIRE(head->tag < STRESS_TAGS && head->length >= sizeof(*head));
	REQUIRE(!ledger->tags[head->tag].arrived);
	ledger->tags[head->tag].arrived = true;
	ledger->tags[head->tag].excused = port == LOOSE_PORT && ledger->loosened;
}

static void receive_datagrams(struct ledger *ledger, int fd, uint16_t port)
{
	uint8_t bytes[MESSAGE_MAX + 1];
	struct message_head head;
	ssize_t size;

	while ((size = recv(fd, bytes, sizeof(bytes), 0)) >= 0) {
		memcpy(&head, bytes, sizeof(head));
		REQUIRE(size >= sizeof(head) && size == head.length);
		record_arrival(ledger, &head, port);
		check_body(head.tag, 0, bytes, size);
		note(OP_DATAGRAM_ARRIVAL, true);
	}
}

/* A stream is whole messages, but the last may be cut.  Returns whether it is still open. */
static bool receive_stream(struct ledger *ledger, struct ledger_stream *stream)
{
	struct message_head *head = &stream->head;
	uint8_t bytes[MESSAGE_MAX];
	ssize_t size, i;

	while ((size = recv(stream->fd, bytes, sizeof(bytes), 0)) > 0) {
		for (i = 0; i < size; i++) {
			if (stream->offset < sizeof(*head))
				((uint8_t *)head)[stream->offset] = bytes[i];
			else
				check_body(head->tag, stream->offset, &bytes[i], 1);
			if (++stream->offset == sizeof(*head))
				record_arrival(ledger, head, stream->port);
			if (stream->offset >= sizeof(*head) && stream->offset == head->length) {
				note(OP_STREAM_ARRIVAL, true);
				stream->offset = 0;
			}
		}
	}
	return size < 0 && errno == EAGAIN;
}

static void drop_stream(struct ledger *ledger, unsigned int i)
{
	close(ledger->streams[i].fd);
	ledger->streams[i] = ledger->streams[--ledger->nr_streams];
}

void ledger_receive(struct ledger *ledger)
{
	unsigned int i;
	int fd;

	for (i = 0; i < ARRAY_SIZE(ledger->tcp); i++) {
		uint16_t port = STRICT_PORT + i;

		receive_datagrams(ledger, ledger->udp[i], port);
		while ((fd = accept4(ledger->tcp[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
			REQUIRE(ledger->nr_streams < ARRAY_SIZE(ledger->streams));
			ledger->streams[ledger->nr_streams++] = (struct ledger_stream){ fd, port };
			ledger->accepts += port == STRICT_PORT;
		}
	}
	for (i = ledger->nr_streams; i--;)
		if (!receive_stream(ledger, &ledger->streams[i]))
			drop_stream(ledger, i);
}

static void audit_hold(struct ledger *ledger, const struct ledger_hold *hold)
{
	bool approved = hold->outcome == PBOX_OUTCOME_APPROVED;
	bool by_rule = hold->port == LOOSE_PORT && ledger->loosened;

	REQUIRE(hold->settled);
	REQUIRE(!approved || hold->allowed || by_rule);
	REQUIRE(!hold->allowed || approved);
	REQUIRE(!hold->denied || hold->outcome == PBOX_OUTCOME_REJECTED);
	if (approved && hold->kind == PBOX_HOLD_SEND)
		ledger->tags[hold->tag].approved = true;
	else if (approved && hold->port == STRICT_PORT)
		ledger->connects++;
}

static void audit_counters(const struct ledger *ledger, const uint64_t *counters)
{
	static const enum pbox_counter compared[] = {
		PBOX_COUNTER_TASKS, PBOX_COUNTER_EXECS, PBOX_COUNTER_FILES_REDIRECTED,
		PBOX_COUNTER_FILES_PASSTHROUGH, PBOX_COUNTER_HOLDS_WAITING,
		PBOX_COUNTER_BYTES_WAITING, PBOX_COUNTER_HOLDS, PBOX_COUNTER_APPROVED,
		PBOX_COUNTER_REJECTED, PBOX_COUNTER_EXPIRED, PBOX_COUNTER_CANCELLED,
	};
	unsigned int i;

	REQUIRE(counters[PBOX_COUNTER_HOLDS] ==
		counters[PBOX_COUNTER_APPROVED] + counters[PBOX_COUNTER_REJECTED] +
		counters[PBOX_COUNTER_EXPIRED] + counters[PBOX_COUNTER_CANCELLED]);
	for (i = 0; i < ARRAY_SIZE(compared); i++)
		REQUIRE(counters[compared[i]] == ledger->counters[compared[i]]);
}

void ledger_audit(struct ledger *ledger, const struct pb_status *last)
{
	unsigned int i;

	ledger_receive(ledger);
	for (i = 0; i < ledger->nr_holds; i++)
		audit_hold(ledger, &ledger->holds[i]);
	if (last)
		audit_counters(ledger, last->counters);

	REQUIRE(ledger->accepts <= ledger->connects);
	for (i = 0; i < STRESS_TAGS; i++) {
		if (!ledger->tags[i].arrived)
			continue;
		REQUIRE(ledger->tags[i].approved || ledger->tags[i].excused);
		REQUIRE(!ledger->board->refused[i]);
	}

	while (ledger->nr_streams)
		drop_stream(ledger, 0);
	ledger->nr_holds = 0;
	memset(ledger->counters, 0, sizeof(ledger->counters));
}
