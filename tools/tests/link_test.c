// SPDX-License-Identifier: GPL-2.0
/* Both ends of a link, in one loop; and one end against a peer that breaks the rules. */
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "vm/link_frame.h"

#define PIPE_SIZE	(1 << 20)
#define FLOWS		8

struct end {
	struct link *link;
	json_t *heard;
	struct pb_error broken;
};

static struct event_base *base;
static struct end host, guest;
static int peer;

static int on_message(void *arg, const char *kind, json_t *fields, struct pb_error *err)
{
	struct end *end = arg;

	xjson_append(end->heard, json_pack("[sO]", kind, fields));
	return strcmp(kind, "bad") ? 0 : pb_fail(err, EPROTO, "it was refused");
}

static void on_broken(void *arg, const struct pb_error *why)
{
	struct end *end = arg;

	assert_int_equal(end->broken.code, 0);
	end->broken = *why;
}

static void make_end(struct end *end, int fd)
{
	static const struct link_ops ops = { on_message, on_broken, LINK_MESSAGE_MAX };

	*end = (struct end){ .link = link_new(base, fd, &ops, end), .heard = json_array() };
}

static int begin_alone(void **state)
{
	int ends[2];

	signal(SIGPIPE, SIG_IGN);
	base = event_base_new();
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	make_end(&host, ends[0]);
	guest = (struct end){};
	peer = ends[1];
	return 0;
}

static int begin(void **state)
{
	begin_alone(state);
	make_end(&guest, peer);
	peer = -1;
	return 0;
}

static int finish(void **state)
{
	link_free(host.link);
	link_free(guest.link);
	json_decref(host.heard);
	json_decref(guest.heard);
	close_fd(&peer);
	event_base_free(base);
	return 0;
}

/* Each turn moves whatever can move, so these are enough for any exchange here. */
static void settle(void)
{
	for (int i = 0; i < 64; i++)
		event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

/* Gives the far ends of a stream: the host's, then the guest's. */
static int connect_sockets(int far[2])
{
	int ours[2], theirs[2], stream;
	struct pb_error err;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ours), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, theirs), 0);
	stream = link_open(host.link, ours[0], LINK_BOTH, &err);
	assert_true(stream > 0);
	link_attach(guest.link, stream, theirs[0], LINK_BOTH);
	far[0] = ours[1];
	far[1] = theirs[1];
	return stream;
}

/* From the guest to the host. */
static int connect_pipes(int *source, int *sink)
{
	int ours[2], theirs[2], stream;
	struct pb_error err;

	assert_int_equal(pipe2(ours, O_NONBLOCK) | pipe2(theirs, O_NONBLOCK), 0);
	assert_int_equal(fcntl(theirs[1], F_SETPIPE_SZ, PIPE_SIZE), PIPE_SIZE);
	stream = link_open(host.link, ours[1], LINK_WRITES, &err);
	if (guest.link)
		link_attach(guest.link, stream, theirs[0], LINK_READS);
	else
		close(theirs[0]);
	*source = theirs[1];
	*sink = ours[0];
	return stream;
}

static size_t stuff(int fd)
{
	static const char zeros[4096];
	size_t total = 0, before;

	do {
		before = total;
		for (ssize_t put; (put = write(fd, zeros, sizeof(zeros))) > 0;)
			total += put;
		settle();
	} while (total > before);
	return total;
}

struct flow {
	int from, to;
	size_t length, sent, received;
	bool ended;
};

static char byte_at(const struct flow *flow, size_t offset)
{
	return (char)(offset * 131 + offset / 251 + flow->length);
}

static void send_some(struct flow *flow, size_t most)
{
	char buffer[1 << 16];
	size_t len = MIN(most % sizeof(buffer), flow->length - flow->sent);
	ssize_t put;

	for (size_t i = 0; i < len; i++)
		buffer[i] = byte_at(flow, flow->sent + i);
	put = write(flow->from, buffer, len);
	flow->sent += MAX(put, 0);
	if (flow->sent == flow->length)
		shutdown(flow->from, SHUT_WR);
}

static void receive_some(struct flow *flow, size_t most)
{
	char buffer[1 << 16];
	ssize_t got = read(flow->to, buffer, 1 + most % sizeof(buffer));

	for (ssize_t i = 0; i < got; i++) {
		if (buffer[i] != byte_at(flow, flow->received++))
			fail_msg("byte %zu differs", flow->received - 1);
	}
	flow->ended = !got;
}

static void streams_keep_their_bytes_and_end_each_way_alone(void **state)
{
	struct flow flows[FLOWS] = {};
	unsigned int seed = 7, left = FLOWS;

	for (int i = 0; i < FLOWS; i += 2) {
		int far[2];

		connect_sockets(far);
		flows[i] = (struct flow){ far[0], far[1], .length = i ? rand_r(&seed) % 900000 : 0 };
		flows[i + 1] = (struct flow){ far[1], far[0], .length = rand_r(&seed) % 900000 };
	}
	for (int turn = 0; left && turn < 1000000; turn++) {
		struct flow *flow = &flows[rand_r(&seed) % FLOWS];

		if (flow->ended)
			continue;
		if (rand_r(&seed) % 3)
			send_some(flow, rand_r(&seed));
		else
			receive_some(flow, rand_r(&seed));
		left -= flow->ended;
		event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
	}
	settle();
	for (int i = 0; i < FLOWS; i++) {
		assert_true(flows[i].ended);
		assert_int_equal(flows[i].received, flows[i].length);
		close(flows[i].from);
	}
	assert_int_equal(host.link->nr_streams + guest.link->nr_streams, 0);
	assert_int_equal(host.link->queued + guest.link->queued, 0);
}

static void a_stalled_stream_is_bounded_and_holds_up_nothing(void **state)
{
	__autoclose int source = -1, sink = -1;

	connect_pipes(&source, &sink);
	assert_true(stuff(source) > PIPE_SIZE);
	assert_in_range(host.link->queued, 1, LINK_WINDOW);
	link_send(guest.link, "after", json_pack("{si}", "n", 1));
	settle();
	assert_int_equal(json_array_size(host.heard), 1);
}

static void a_flush_puts_all_that_was_written_before_the_next_message(void **state)
{
	__autoclose int source = -1, sink = -1;
	int stream = connect_pipes(&source, &sink);
	size_t written = stuff(source), got = 0, left;
	char buffer[4096];

	link_flush_source(guest.link, stream);
	link_send(guest.link, "ended", NULL);
	while (!json_array_size(host.heard))
		event_base_loop(base, EVLOOP_ONCE);
	do {
		left = link_flush_sink(host.link, stream);
		for (ssize_t len; (len = read(sink, buffer, sizeof(buffer))) > 0;)
			got += len;
	} while (left);
	assert_int_equal(got, written);

	settle();
	assert_int_equal(write(source, "more", 4), 4);
	settle();
	assert_int_equal(read(sink, buffer, sizeof(buffer)), 4);
	assert_int_equal(host.broken.code | guest.broken.code, 0);
}

static void a_writer_learns_that_its_reader_has_gone(void **state)
{
	__autoclose int source = -1;
	int sink, stream = connect_pipes(&source, &sink);

	close(sink);
	assert_int_equal(write(source, "x", 1), 1);
	settle();
	assert_int_equal(write(source, "x", 1), -1);
	assert_int_equal(errno, EPIPE);
	assert_false(link_has_stream(host.link, stream) || link_has_stream(guest.link, stream));
}

static void a_broken_link_closes_its_streams_and_opens_no_more(void **state)
{
	struct pb_error err;
	char byte;
	int far[2];

	connect_sockets(far);
	link_send(guest.link, "bad", NULL);
	link_send(guest.link, "unheard", NULL);
	settle();
	assert_int_equal(json_array_size(host.heard), 1);
	assert_int_equal(host.broken.code, EPROTO);
	assert_int_equal(guest.broken.code, ECONNRESET);
	assert_int_equal(read(far[0], &byte, 1) | read(far[1], &byte, 1), 0);
	assert_int_equal(link_open(host.link, far[0], LINK_BOTH, &err), -ESRCH);
	close(far[1]);
}

static void put(uint32_t type, uint32_t stream, uint32_t length, const void *data)
{
	const struct frame frame = { type, stream, length };

	if (write(peer, &frame, sizeof(frame)) > 0 && data)
		assert_int_equal(write(peer, data, length), length);
	settle();
}

static void bad_frames_break_it(void **state)
{
	static const struct {
		struct frame frame;
		const char *data, *why;
	} cases[] = {
		{ { 0, 1, 0 }, NULL, "type 0" },
		{ { FRAME_RESET + 1, 1, 0 }, NULL, "type 7" },
		{ { FRAME_MESSAGE, 0, LINK_MESSAGE_MAX + 1 }, NULL, "length 524289" },
		{ { FRAME_MESSAGE, 0, 0 }, NULL, "length 0" },
		{ { FRAME_MESSAGE, 0, 2 }, "[]", "not a JSON object" },
		{ { FRAME_MESSAGE, 0, 23 }, "{\"kind\":\"a\",\"kind\":\"b\"}", "not a JSON object" },
		{ { FRAME_DATA, 1, FRAME_DATA_MAX + 1 }, NULL, "length 65537" },
		{ { FRAME_DATA, 1U << 31, 1 }, NULL, "stream 2147483648" },
		{ { FRAME_END, 1, 1 }, NULL, "length 1" },
		{ { FRAME_CREDIT, 1, 1 }, NULL, "more than was sent" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoclose int source = -1, sink = -1;

		begin_alone(state);
		connect_pipes(&source, &sink);
		put(cases[i].frame.type, cases[i].frame.stream, cases[i].frame.length, cases[i].data);
		if (!strstr(host.broken.text, cases[i].why))
			fail_msg("case %zu: '%s'", i, host.broken.text);
		finish(state);
	}
}

static void a_peer_that_ignores_the_window_is_cut_off(void **state)
{
	static const char zeros[FRAME_DATA_MAX];
	__autoclose int source = -1, sink = -1;
	int stream = connect_pipes(&source, &sink);

	for (size_t sent = 0; !host.broken.code; sent += sizeof(zeros)) {
		assert_true(sent < LINK_WINDOW + LINK_SLACK + PIPE_SIZE);
		put(FRAME_DATA, stream, sizeof(zeros), zeros);
	}
	assert_non_null(strstr(host.broken.text, "overruns its window"));
}

static void a_peer_that_never_reads_is_cut_off(void **state)
{
	static const char zeros[1 << 20];

	for (size_t sent = 0; !host.link->failure.code; sent += sizeof(zeros)) {
		assert_true(sent <= LINK_QUEUED_MAX);
		link_put_frame(host.link, FRAME_MESSAGE, 0, zeros, sizeof(zeros));
	}
	settle();
	assert_int_equal(host.broken.code, ENOBUFS);
}

#define both_ends(test)	cmocka_unit_test_setup_teardown(test, begin, finish)
#define one_end(test)	cmocka_unit_test_setup_teardown(test, begin_alone, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		both_ends(streams_keep_their_bytes_and_end_each_way_alone),
		both_ends(a_stalled_stream_is_bounded_and_holds_up_nothing),
		both_ends(a_flush_puts_all_that_was_written_before_the_next_message),
		both_ends(a_writer_learns_that_its_reader_has_gone),
		both_ends(a_broken_link_closes_its_streams_and_opens_no_more),
		cmocka_unit_test(bad_frames_break_it),
		one_end(a_peer_that_ignores_the_window_is_cut_off),
		one_end(a_peer_that_never_reads_is_cut_off),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
