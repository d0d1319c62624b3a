// SPDX-License-Identifier: GPL-2.0
/* Real clients work when each of their connections and sends is held, and then approved. */
#include <fcntl.h>
#include <libgen.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "wire_test.h"

/* More than one hold takes. */
#define SIZE	"300000"
#define NAME	"server.example."

static const char *beside_the_test(void)
{
	static char path[PATH_MAX];

	REQUIRE(realpath("/proc/self/exe", path));
	return dirname(path);
}

static bool has_port(pid_t pid, const char *table, int port)
{
	char path[64], text[4096] = "", bound[16];
	__autoclose int fd = -1;

	snprintf(path, sizeof(path), "/proc/%d/net/%s", pid, table);
	snprintf(bound, sizeof(bound), ":%04X 0000", port);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return read(fd, text, sizeof(text) - 1) > 0 && strstr(text, bound);
}

/* A child in the outside's namespace and the share's folder, that ends with the test. */
static pid_t fork_outside(struct wire *w)
{
	pid_t pid;

	wire_enter(w->outside);
	pid = fork();
	if (pid)
		wire_enter(w->home);
	else
		REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGKILL) && !chdir(w->box.share));
	return pid;
}

/* @script ends with an exec of the server.  Waits until @port is in that table of /proc/net. */
static bool serve(struct wire *w, const char *table, int port, const char *script)
{
	pid_t pid = fork_outside(w);

	if (!pid) {
		execl("/bin/sh", "sh", "-ec", script, beside_the_test(), NULL);
		_exit(127);
	}
	while (!has_port(pid, table, port)) {
		if (waitpid(pid, NULL, WNOHANG))
			return false;
		poll(NULL, 0, 50);
	}
	return true;
}

static void serve_echo(struct wire *w)
{
	__autoclose int server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	const struct timeval for_ever = {};
	static char buf[65536];
	ssize_t got;
	int peer;

	if (fork_outside(w))
		return;
	REQUIRE(!setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &for_ever, sizeof(for_ever)));
	peer = accept(server, NULL, NULL);
	while ((got = read(peer, buf, sizeof(buf))) > 0)
		REQUIRE(write(peer, buf, got) == got);
	_exit(0);
}

static int start(struct wire *w)
{
	int err = wire_start(w);

	if (err || !serve(w, "udp", 53, "exec \"$0/tiny_dns\" " OUTSIDE4 " " OUTSIDE4 " >/dev/null"))
		return err ?: -ECHILD;
	return box_sh(&w->box, "cd /etc && rm -f resolv.conf && echo '%s' >resolv.conf && %s && %s",
		      "nameserver " OUTSIDE4 "\noptions timeout:30", "echo 'hosts: dns' >nsswitch.conf",
		      "head -c " SIZE " /dev/urandom >/share/data");
}

struct operator {
	struct wire *wire;
	unsigned int lookups, connections;
	size_t bytes;		/* of TCP */
};

static int approve(const struct pb_event *event, void *arg)
{
	const struct pb_hold *hold = &event->hold;
	struct operator *op = arg;

	if (event->type != PBOX_EVENT_HELD)
		return 0;
	if (hold->dest.proto == IPPROTO_UDP)
		op->lookups++;
	else if (hold->kind == PBOX_HOLD_CONNECT)
		op->connections++;
	else
		op->bytes += hold->length;
	return wire_verdict(op->wire, hold->id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE);
}

/* Runs @script in the sandbox.  At least @bytes of its TCP must pass through holds. */
static void expect_client(struct __test_metadata *_metadata, struct wire *w, size_t bytes,
			  const char *script)
{
	struct pollfd events = { pb_client_fd(w->listener), POLLIN };
	struct operator op = { .wire = w };
	int status;
	pid_t pid;

	pb_client_on_event(w->listener, approve, &op);
	pid = box_spawn(&w->box, (const char *const []){ "/bin/sh", "-ec", script, beside_the_test(),
							 NULL });
	while (!waitpid(pid, &status, WNOHANG)) {
		poll(&events, 1, 50);
		ASSERT_LE(0, pb_client_dispatch(w->listener, &w->box.err));
	}
	EXPECT_EQ(0, status);
	EXPECT_LT(0, op.lookups);
	EXPECT_LT(0, op.connections);
	EXPECT_LE(bytes, op.bytes);
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_SENDS_DENIED));
}

WIRE_TEST(curl_fetches_a_file)
{
	ASSERT_EQ(0, start(w));
	ASSERT_TRUE(serve(w, "tcp", 80, "exec busybox httpd -f -p " OUTSIDE4 ":80"));
	expect_client(_metadata, w, strlen("GET /data"),
		      "curl -qfsS --noproxy '*' -o /run/got http://" NAME "/data; cmp /run/got /share/data");
}

WIRE_TEST(git_clones_and_pushes)
{
	ASSERT_EQ(0, start(w));
	ASSERT_TRUE(serve(w, "tcp", 9418,
			  "git init -q --bare --template= -b main repo; exec $(git --exec-path)/git-daemon --listen="
			  OUTSIDE4 " --base-path=. --export-all --enable=receive-pack"));
	expect_client(_metadata, w, atoi(SIZE),
		      "cd /run; git clone -q --template= git://" NAME "/repo 2>/dev/null; cd repo\n"
		      "cp /share/data .; git add data\n"
		      "git -c user.name=t -c user.email=t@example.org commit -qm data\n"
		      "git push -q origin HEAD:main");
	EXPECT_EQ(0, box_sh(NULL, "cd %s; git -C repo show main:data | cmp - data", w->box.share));
}

WIRE_TEST(ssh_runs_a_command)
{
	ASSERT_EQ(0, start(w));
	/* The server has a home of its own, so that the machine's root gains no key. */
	ASSERT_TRUE(serve(w, "tcp", 22,
			  "dropbearkey -t ed25519 -f host >/dev/null 2>&1; ssh-keygen -qt ed25519 -N '' -f key\n"
			  "exec unshare -m sh -ec 'mount -t tmpfs -o mode=700 home ~root; mkdir ~root/.ssh\n"
			  "cp key.pub ~root/.ssh/authorized_keys\n"
			  "exec dropbear -F -s -r $PWD/host -P $PWD/pid -p " OUTSIDE4 ":22'"));
	expect_client(_metadata, w, atoi(SIZE),
		      "ssh -F none -i /share/key -o BatchMode=yes -o StrictHostKeyChecking=no "
		      "-o UserKnownHostsFile=/dev/null -o LogLevel=error root@" NAME
		      " cat </share/data >/run/got; cmp /run/got /share/data");
}

WIRE_TEST(python_asyncio_gets_its_echo)
{
	ASSERT_EQ(0, start(w));
	serve_echo(w);
	expect_client(_metadata, w, atoi(SIZE),
		      "exec /usr/bin/python3 -IS \"$0/sends_asyncio.py\" " NAME " 7000 /share/data");
}

WIRE_TEST(node_gets_its_echo)
{
	ASSERT_EQ(0, start(w));
	serve_echo(w);
	expect_client(_metadata, w, atoi(SIZE), "exec node \"$0/sends_node.js\" " NAME " 7000 /share/data");
}

WIRE_TEST(go_gets_its_echo)
{
	ASSERT_EQ(0, start(w));
	serve_echo(w);
	expect_client(_metadata, w, atoi(SIZE), "exec \"$0/sends_go\" " NAME ":7000 " SIZE);
}

TEST_HARNESS_MAIN
