// SPDX-License-Identifier: GPL-2.0
/* Both ends of Tier 3's copies and forwards, with a Tier 0 session for the guest's sandbox. */
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "control/remote.h"
#include "control/server.h"
#include "copy/side.h"
#include "evidence_fixture.h"
#include "session/passing.h"
#include "tool/calls.h"
#include "vm_fixture.h"

/* The guest's parts are in no library. */
#include "guest/copy.c"
#include "guest/forward.c"

/* More than all the buffers on the way hold. */
#define LARGE	(8 << 20)
/* A test that waits for what never comes is ended after so many seconds. */
#define HANG	600

static struct guest agent;
static struct vm_rig rig;
static struct server *server;
static struct pb_error failure;

static int on_request(void *arg, const char *kind, json_t *fields, struct pb_error *err)
{
	guest_request_fn *serve = !strcmp(kind, "copy") ? guest_copy :
				  !strcmp(kind, "forward") ? guest_forward : guest_forward_cut;
	json_t *reply = json_object();

	if (serve(&agent, fields, reply, err))
		json_object_update_new(reply, protocol_error(err));
	json_object_set(reply, "call", json_object_get(fields, "call"));
	link_send(agent.link, "reply", reply);
	return 0;
}

static void on_broken(void *arg, const struct pb_error *why)
{
	fail_msg("%s", why->text);
}

static int enter(void **state)
{
	static const struct link_ops ops = { on_request, on_broken, LINK_ORDER_MAX };
	struct pb_error *err = &failure;
	struct evidence *evidence;

	folder_enter(state);
	alarm(HANG);
	setenv("PBOX_STATE", "state", 1);
	config_init(&agent.config);
	expect_ok(config_set(&agent.config, setting_find("tier"), "0", err) ?:
		  config_set(&agent.config, setting_find("key"), "key.pem", err) ?:
		  loop_init(&agent.loop, err) ?:
		  session_start(&agent.loop, &agent.config, NULL, &agent.session, err) ?:
		  evidence_create("evidence", &evidence, err), err);
	vm_rig_begin(&rig, &agent.loop, evidence);
	rig.session.defaults.cwd = getcwd(NULL, 0);
	rig.session.record.dir = open(".", FOLDER_FLAGS);
	expect_ok(server_open(&rig.session, &server, err), err);
	agent.link = link_new(agent.loop.base, rig.guest, &ops, NULL);
	rig.guest = -1;
	link_send(agent.link, "hello",
		  json_pack("{si,ss}", "protocol", VM_PROTOCOL, "version", PBOX_VERSION));
	return 0;
}

static bool has_streams(void)
{
	for (int stream = 1; stream < 100; stream++) {
		if (link_has_stream(agent.link, stream) || link_has_stream(rig.vm.link, stream))
			return true;
	}
	return false;
}

/* Whatever became of it, neither end keeps anything. */
static int leave(void **state)
{
	rig.session.reason = "stopped";
	server_drain(server);
	while (has_streams() || !LIST_EMPTY(&tunnels) || !LIST_EMPTY(&agent.loop.children))
		loop_wait(&agent.loop, MSEC);
	assert_false(rig.session.failed);
	link_free(agent.link);
	server_close(server, NULL);
	calls_close(&rig.session);
	vm_rig_end(&rig);
	evidence_discard(rig.session.evidence);
	close(rig.session.record.dir);
	free(rig.session.defaults.cwd);
	session_discard(agent.session);
	loop_free(&agent.loop);
	config_free(&agent.config);
	return folder_leave(state);
}

#define guest_test(fn)	cmocka_unit_test_setup_teardown(fn, enter, leave)

static void await(int fd)
{
	while (!poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0))
		loop_wait(&agent.loop, MSEC);
}

/* Closes @fd, unless that is -1. */
static int call(const char *name, json_t *fields, int fd, json_t **reply)
{
	struct remote remote = REMOTE_INIT;
	int ret;

	remote.fd = unix_connect(rig.session.record.dir, CONTROL_SOCKET);
	expect_ok(remote_request(&remote, name, fields, &fd, fd >= 0, &failure), &failure);
	close_fd(&fd);
	await(remote.fd);
	ret = remote_receive(&remote, reply, &failure);
	close(remote.fd);
	return ret;
}

static int copy(bool inward, const char *host, const char *inside)
{
	struct side side = { SIDE_INIT, .path = host, .max_size = COPY_SIZE_DEFAULT };
	__autojson json_t *reply = NULL;
	struct child client = {};
	int pair[2], ret;
	pid_t pid;

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), errno);
	pid = fork();
	if (!pid) {
		side.link = dup2(pair[0], STDERR_FILENO + 1);
		closefrom(side.link + 1);
		_exit(!!(inward ? copy_send : copy_receive)(&side, &failure));
	}
	close(pair[0]);
	loop_watch(&agent.loop, &client, pid);
	ret = call("copy", json_pack("{sb,ss,sI}", "inward", inward, "path", inside, "max_size",
				     (json_int_t)side.max_size), pair[1], &reply);
	loop_wait_child(&agent.loop, &client, FOREVER);
	return ret;
}

static char *put_large(const char *path)
{
	uint64_t *words = must(malloc(LARGE)), seed = 5;

	for (size_t i = 0; i < LARGE / sizeof(*words); i++)
		words[i] = seeded_next(&seed);
	folder_put(path, words, LARGE);
	return (char *)words;
}

static void a_tree_goes_in_and_comes_out(void **state)
{
	__autofree char *data = put_large("tree/sub/large"), *back = NULL;
	size_t len;

	expect_ok(copy(true, "tree", "inside") ?: copy(false, "back", "inside"), &failure);
	back = folder_get("back/sub/large", &len);
	assert_int_equal(len, LARGE);
	assert_memory_equal(data, back, LARGE);
}

static void either_end_may_refuse_while_the_other_sends(void **state)
{
	free(put_large("large"));
	expect_error(copy(true, "large", "none/file"), &failure, ENOENT, "--parents");
	expect_error(copy(false, "none/file", "large"), &failure, ENOENT, "--parents");
	expect_error(copy(true, "absent", "file"), &failure, ENOENT, "absent");
	expect_error(copy(false, "file", "absent"), &failure, ENOENT, "absent");
	assert_int_equal(access("file", F_OK), -1);
}

static int bound_socket(uint16_t *port)
{
	struct sockaddr_in addr = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_return_code(bind(fd, &addr, sizeof(addr)) ?:
			   getsockname(fd, &addr, &(socklen_t){ sizeof(addr) }), errno);
	*port = ntohs(addr.sin_port);
	return fd;
}

/* Gives the client's socket and the server's. */
static void connect_through(int ends[2])
{
	struct sockaddr_in addr = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	__autojson json_t *reply = NULL;
	uint16_t port;
	__autoclose int listener = bound_socket(&port);

	assert_return_code(listen(listener, 1), errno);
	expect_ok(call("forward", json_pack("{si,si,sb}", "host_port", 0, "port", port,
					    "remove", false), -1, &reply), &failure);
	addr.sin_port = htons(json_integer_value(json_object_get(reply, "host_port")));
	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	assert_return_code(connect(ends[0], &addr, sizeof(addr)), errno);
	await(listener);
	ends[1] = accept(listener, NULL, NULL);
}

static void expect_read(int fd, ssize_t wanted)
{
	char bytes[8];
	ssize_t got;

	await(fd);
	got = read(fd, bytes, sizeof(bytes));
	assert_int_equal(got < 0 ? -errno : got, wanted);
}

static void either_peer_may_finish_first(void **state)
{
	for (int first = 0; first < 2; first++) {
		int ends[2];

		connect_through(ends);
		assert_return_code(shutdown(ends[first], SHUT_WR), errno);
		expect_read(ends[!first], 0);
		assert_int_equal(write(ends[!first], "x", 1), 1);
		close(ends[!first]);
		expect_read(ends[first], 1);
		expect_read(ends[first], 0);
		close(ends[first]);
	}
}

static void either_peer_s_reset_comes_after_its_bytes(void **state)
{
	const struct linger now = { .l_onoff = 1 };

	for (int first = 0; first < 2; first++) {
		int ends[2];

		connect_through(ends);
		assert_int_equal(write(ends[first], "x", 1), 1);
		setsockopt(ends[first], SOL_SOCKET, SO_LINGER, &now, sizeof(now));
		close(ends[first]);
		expect_read(ends[!first], 1);
		expect_read(ends[!first], -ECONNRESET);
		close(ends[!first]);
	}
}

static void the_end_of_a_forward_resets_both_peers(void **state)
{
	int ends[2];

	connect_through(ends);
	forwards_stop(&rig.session);
	for (int i = 0; i < 2; i++) {
		expect_read(ends[i], -ECONNRESET);
		close(ends[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		guest_test(a_tree_goes_in_and_comes_out),
		guest_test(either_end_may_refuse_while_the_other_sends),
		guest_test(either_peer_may_finish_first),
		guest_test(either_peer_s_reset_comes_after_its_bytes),
		guest_test(the_end_of_a_forward_resets_both_peers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
