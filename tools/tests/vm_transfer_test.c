// SPDX-License-Identifier: GPL-2.0
/* The host's ends of a copy and a forward, with this test for a guest, honest or not. */
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "control/remote.h"
#include "control/server.h"
#include "copy/wire.h"
#include "evidence_fixture.h"
#include "forward/forward.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/passing.h"
#include "tool/calls.h"
#include "vm_fixture.h"

#define MAX_SIZE	4096
/* A test that waits for what never comes is ended after so many seconds. */
#define HANG		600

struct said {
	enum copy_type type;
	const char *data;
	uint64_t offset;
};

static struct loop loop;
static struct vm_rig rig;
static struct server *server;
static struct link *guest;
static struct remote remote;
static struct pb_error err;
/* The host's last request, and the guest's ends of its streams. */
static json_t *asked;
static int bytes, status;
/* The client's end of a copy or a connection. */
static int client;

static void attach(const json_t *fields, const char *name, int *own)
{
	int pair[2];

	if (!json_object_get(fields, name))
		return;
	assert_return_code(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), errno);
	link_attach(guest, (int)json_integer_value(json_object_get(fields, name)), pair[1],
		    LINK_BOTH);
	close_fd(own);
	*own = pair[0];
}

static int on_request(void *arg, const char *kind, json_t *fields, struct pb_error *failure)
{
	attach(fields, "packets", &bytes);
	attach(fields, "stream", &bytes);
	attach(fields, "status", &status);
	link_send(guest, "reply", json_pack("{sO,si,si}", "call", json_object_get(fields, "call"),
					    "uid", 7, "gid", 8));
	json_decref(asked);
	asked = json_incref(fields);
	return 0;
}

static void on_broken(void *arg, const struct pb_error *why)
{
}

static int enter(void **state)
{
	static const struct link_ops ops = { on_request, on_broken, LINK_ORDER_MAX };
	struct evidence *evidence;

	folder_enter(state);
	alarm(HANG);
	expect_ok(loop_init(&loop, &err) ?: evidence_create("evidence", &evidence, &err), &err);
	vm_rig_begin(&rig, &loop, evidence);
	rig.session.record.dir = open(".", FOLDER_FLAGS);
	expect_ok(server_open(&rig.session, &server, &err), &err);
	guest = link_new(loop.base, rig.guest, &ops, NULL);
	rig.guest = -1;
	link_send(guest, "hello",
		  json_pack("{si,ss}", "protocol", VM_PROTOCOL, "version", PBOX_VERSION));
	remote = (struct remote)REMOTE_INIT;
	bytes = -1;
	status = -1;
	client = -1;
	return 0;
}

static int leave(void **state)
{
	link_free(guest);
	rig.session.reason = "stopped";
	server_drain(server);
	server_close(server, NULL);
	calls_close(&rig.session);
	vm_rig_end(&rig);
	evidence_discard(rig.session.evidence);
	loop_free(&loop);
	close(rig.session.record.dir);
	close_fd(&remote.fd);
	close_fd(&bytes);
	close_fd(&status);
	close_fd(&client);
	json_decref(asked);
	asked = NULL;
	return folder_leave(state);
}

#define guest_test(fn)	cmocka_unit_test_setup_teardown(fn, enter, leave)

static void await(int fd)
{
	while (!poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0))
		loop_wait(&loop, MSEC);
}

static void await_request(void)
{
	json_decref(asked);
	for (asked = NULL; !asked;)
		loop_wait(&loop, MSEC);
}

static bool logged(const char *text)
{
	__autofree char *events = NULL;

	expect_ok(evidence_flush(rig.session.evidence, &err), &err);
	events = folder_get("evidence/events.jsonl", NULL);
	return strstr(events, text);
}

static void request(const char *name, json_t *fields, int fd)
{
	close_fd(&remote.fd);
	remote.fd = unix_connect(rig.session.record.dir, CONTROL_SOCKET);
	expect_ok(remote_request(&remote, name, fields, &fd, fd >= 0, &err), &err);
}

static int answer(json_int_t *port)
{
	__autojson json_t *reply = NULL;
	int ret;

	await(remote.fd);
	ret = remote_receive(&remote, &reply, &err);
	if (port)
		*port = json_integer_value(json_object_get(reply, "host_port"));
	return ret;
}

static void begin_copy(bool inward)
{
	int pair[2];

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), errno);
	request("copy", json_pack("{sb,ss,si}", "inward", inward, "path", "dir/wanted",
				  "max_size", MAX_SIZE), pair[1]);
	close(pair[1]);
	close_fd(&client);
	client = pair[0];
	await_request();
}

static void say(const struct said *said)
{
	const struct copy_header header = {
		.type = said->type, .offset = said->offset, .inode = 2
	};
	uint32_t len = sizeof(header) + strlen(said->data);
	struct iovec parts[] = {
		{ &len, sizeof(len) }, { (void *)&header, sizeof(header) },
		{ (void *)said->data, strlen(said->data) },
	};

	assert_int_equal(writev(bytes, parts, ARRAY_SIZE(parts)), sizeof(len) + len);
}

static void worker_succeeds(void)
{
	assert_int_equal(write(status, "", 1), 1);
}

/* Returns how many packets reach the client, which takes them all. */
static size_t copy_out(const struct said *script)
{
	static struct copy_packet packet;
	size_t count = 0;

	begin_copy(false);
	for (; script->type; script++)
		say(script);
	shutdown(bytes, SHUT_WR);
	worker_succeeds();
	for (await(client); !copy_get(client, &packet, &err); await(client), count++) {
		assert_int_equal(packet.header.inode, 0);
		if (packet.header.type == COPY_END)
			copy_put(client, &(struct copy_header){ .type = COPY_DONE }, NULL, 0, &err);
	}
	return count;
}

#define TOP_FILE	{ COPY_FILE, "wanted", 0 }

static void an_honest_copy_is_recorded(void **state)
{
	static const struct said script[] = {
		TOP_FILE, { COPY_DATA, "text", 9 }, { COPY_FILE_END, "", MAX_SIZE },
		{ COPY_END, "", 0 }, {}
	};

	assert_int_equal(copy_out(script), 4);
	expect_ok(answer(NULL), &err);
	assert_true(logged("\"path\":\"/dir/wanted\"") && logged("\"uid\":7") && logged("copied"));
}

static void a_lie_does_not_reach_the_client(void **state)
{
	static const struct said scripts[][7] = {
		{ { COPY_FILE, ".bashrc", 0 } },
		{ { COPY_FOLDER, "", 0 } },
		{ { COPY_FOLDER, "wanted", 0 }, { COPY_FILE, "../up", 0 } },
		{ TOP_FILE, { COPY_FILE_END, "", 0 }, TOP_FILE },
		{ TOP_FILE, { COPY_DATA, "text", MAX_SIZE - 3 } },
		{ TOP_FILE, { COPY_FILE_END, "", MAX_SIZE + 1 } },
		{ TOP_FILE, { COPY_DATA, "text", UINT64_MAX - 1 } },
		{ TOP_FILE, { COPY_DATA, "", 0 } },
		{ TOP_FILE, { COPY_FILE_END, "unrecorded", 0 } },
		{ TOP_FILE, { COPY_DATA, "a", 1 }, { COPY_DATA, "b", 3 }, { COPY_DATA, "c", 5 } },
		{ { COPY_FOLDER, "wanted", 0 }, { COPY_FILE, "a", 0 },
		  { COPY_FILE_END, "", MAX_SIZE }, { COPY_FILE, "b", 0 },
		  { COPY_FILE_END, "", 1 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
		size_t true_ones = 0;

		while (scripts[i][true_ones + 1].type)
			true_ones++;
		assert_int_equal(copy_out(scripts[i]), true_ones);
		expect_error(answer(NULL), &err, EPROTO, "malformed");
	}
	assert_false(logged("copied") || rig.session.failed);
}

static void a_packet_of_no_possible_length_ends_the_copy(void **state)
{
	static const uint32_t lengths[] = { 0, sizeof(struct copy_header) + COPY_CHUNK + 1, ~0U };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		begin_copy(false);
		assert_int_equal(write(bytes, &lengths[i], sizeof(*lengths)), sizeof(*lengths));
		worker_succeeds();
		expect_error(answer(NULL), &err, ECANCELED, "has gone");
	}
}

static void what_was_not_sent_was_not_copied(void **state)
{
	begin_copy(true);
	say(&(struct said){ COPY_DONE, "", 0 });
	worker_succeeds();
	expect_error(answer(NULL), &err, EPROTO, "out of turn");
	assert_false(logged("copied"));
}

static void a_copy_ends_with_its_guest(void **state)
{
	begin_copy(false);
	while (!logged("\"copy\""))
		loop_wait(&loop, MSEC);
	link_free(guest);
	guest = NULL;
	expect_error(answer(NULL), &err, ECONNRESET, "the guest is gone");
	assert_true(logged("\"failed\""));
}

static void connect_client(void)
{
	struct sockaddr_in addr = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	json_int_t port;

	request("forward", json_pack("{si,si,sb}", "host_port", 0, "port", 80, "remove", false),
		-1);
	expect_ok(answer(&port), &err);
	addr.sin_port = htons(port);
	close_fd(&client);
	client = socket(AF_INET, SOCK_STREAM, 0);
	assert_return_code(connect(client, &addr, sizeof(addr)), errno);
	await_request();
}

static void tell(const char *name, json_t *value)
{
	link_send(guest, "forward", json_pack("{sO,so}", "connection",
					      json_object_get(asked, "connection"), name, value));
}

static void expect_last_words(const char *text)
{
	char got[16] = "";

	await(client);
	if (*text) {
		assert_int_equal(read(client, got, sizeof(got) - 1), strlen(text));
		assert_string_equal(got, text);
		await(client);
	}
	assert_int_equal(read(client, got, 1), -1);
	assert_int_equal(errno, ECONNRESET);
}

static void a_reset_is_not_taken_for_an_end(void **state)
{
	connect_client();
	tell("errno", json_integer(ECONNREFUSED));
	expect_last_words("");
	assert_true(logged("\"refused\""));
	await_request();
	assert_true(json_is_true(json_object_get(asked, "now")));

	connect_client();
	tell("ipv6", json_true());
	tell("errno", json_integer(ECONNRESET));
	assert_int_equal(write(bytes, "said", 4), 4);
	close_fd(&bytes);
	expect_last_words("said");
	assert_true(logged("\"addr\":\"::1\"") && logged("\"outcome\":\"reset\""));
	await_request();

	connect_client();
	tell("ipv6", json_false());
	assert_int_equal(write(bytes, "part", 4), 4);
	await(client);
	link_free(guest);
	guest = NULL;
	expect_last_words("part");
}

static void a_guest_cannot_connect_twice(void **state)
{
	connect_client();
	tell("ipv6", json_false());
	tell("ipv6", json_false());
	expect_last_words("");
	assert_non_null(strstr(rig.vm.gone.text, "no possible turn"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		guest_test(an_honest_copy_is_recorded),
		guest_test(a_lie_does_not_reach_the_client),
		guest_test(a_packet_of_no_possible_length_ends_the_copy),
		guest_test(what_was_not_sent_was_not_copied),
		guest_test(a_copy_ends_with_its_guest),
		guest_test(a_reset_is_not_taken_for_an_end),
		guest_test(a_guest_cannot_connect_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
