// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>

#include <linux/ipv6.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/network.h"

/* slirp4netns's own addresses. */
#define SUBNET		0x0a000200	/* 10.0.2.0/24 */
#define DNS_RELAY	"10.0.2.3"
#define DNS_RELAY6	"fd00::3"
#define ADDRESS6	"fd00::100"
#define GATEWAY6	"fd00::2"

#define READY_LIMIT	(120 * NSEC_PER_SEC)
#define EXIT_LIMIT	(5 * NSEC_PER_SEC)

/*
 * What the sandbox should ask in place of the host's resolver @server, or NULL.
 * The relay goes to the host's first resolver of each family, and only to port 53.
 */
static const char *resolver_for(const char *server, bool seen[2], bool *relayed)
{
	struct in6_addr addr6;
	struct in_addr addr;
	bool ipv6, local, first;

	ipv6 = inet_pton(AF_INET, server, &addr) != 1;
	if (!ipv6)
		local = !addr.s_addr || ntohl(addr.s_addr) >> 24 == IN_LOOPBACKNET ||
			(ntohl(addr.s_addr) & ~0xffU) == SUBNET;
	else if (inet_pton(AF_INET6, server, &addr6) == 1)
		local = IN6_IS_ADDR_LOOPBACK(&addr6) || IN6_IS_ADDR_LINKLOCAL(&addr6);
	else if (strchr(server, '%'))
		local = true;
	else
		return NULL;

	first = !seen[ipv6];
	seen[ipv6] = true;
	if (!local || !first)
		return local ? NULL : server;
	*relayed = true;
	return ipv6 ? DNS_RELAY6 : DNS_RELAY;
}

char *network_resolv_conf(const char *host, bool *relayed)
{
	__autofree char *copy = xstrdup(host ?: "");
	char *text = NULL, *rest = copy;
	bool seen[2] = {};
	size_t len;
	FILE *out = must(open_memstream(&text, &len));

	*relayed = false;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *key = strtok_r(line, " \t\r", &line) ?: "", *server;

		if (!strcmp(key, "search") || !strcmp(key, "domain")) {
			fprintf(out, "%s %s\n", key, line);
		} else if (!strcmp(key, "nameserver")) {
			server = strtok_r(NULL, " \t\r#;", &line) ?: "";
			server = resolver_for(server, seen, relayed);
			if (server)
				fprintf(out, "nameserver %s\n", server);
		}
	}
	/* The most that glibc takes: a query waits for a person. */
	fputs("options timeout:30\n", out);
	fclose(out);
	return must(text);
}

/* By hand: an advertised address would come seconds after the command has started. */
static int add_ipv6_address(void)
{
	__autoclose int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct in6_ifreq address = { .ifr6_prefixlen = 64 };
	struct in6_rtmsg route = { .rtmsg_flags = RTF_UP | RTF_GATEWAY, .rtmsg_metric = 1024 };

	if (fd < 0)
		return -1;
	address.ifr6_ifindex = (int)if_nametoindex(NETWORK_LINK);
	route.rtmsg_ifindex = address.ifr6_ifindex;
	inet_pton(AF_INET6, ADDRESS6, &address.ifr6_addr);
	inet_pton(AF_INET6, GATEWAY6, &route.rtmsg_gateway);
	return ioctl(fd, SIOCSIFADDR, &address) ?: ioctl(fd, SIOCADDRT, &route);
}

static int quieten_ipv6(void)
{
	return write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/default/accept_dad", "0") ?:
	       write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/default/accept_ra", "0") ?:
	       write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/default/disable_ipv6", "0");
}

static int set_up_ipv6(const char *namespace, int (*step)(void), struct pb_error *err)
{
	__autoclose int own = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	__autoclose int theirs = open(namespace, O_RDONLY | O_CLOEXEC);
	int ret = 0;

	if (access("/proc/sys/net/ipv6", F_OK))
		return 0;
	if (own < 0 || theirs < 0 || setns(theirs, CLONE_NEWNET))
		return pb_fail_errno(err, "cannot enter the sandbox's network namespace");
	if (step())
		ret = pb_fail_errno(err, "cannot set up IPv6 in the sandbox");
	if (setns(own, CLONE_NEWNET))
		return pb_fail_errno(err, "cannot leave the sandbox's network namespace");
	return ret;
}

static int fail_start(const struct network *network, const char *program, struct pb_error *err)
{
	char log[1024] = "", *rest = log;
	const char *reason = "it gave no reason";

	if (read(network->log, log, sizeof(log) - 1) > 0) {
		for (const char *line; (line = strsep(&rest, "\n"));) {
			if (*line && strncmp(line, "WARNING", 7) != 0) {
				reason = line;
				break;
			}
		}
	}
	return pb_fail(err, EIO, "%s did not start: %s; see 'pbox doctor', or give --net off",
		       program, reason);
}

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
	char byte;

	*(int *)arg = (what & EV_READ) && read(fd, &byte, 1) == 1;
}

static bool await_ready(struct loop *loop, int fd)
{
	int ready = -1;
	struct event *event = must(event_new(loop->base, fd, EV_READ, on_ready, &ready));

	timer_start(event, READY_LIMIT);
	while (ready < 0)
		loop_wait(loop, FOREVER);
	event_free(event);
	return ready;
}

int network_start(struct network *network, struct loop *loop, const char *program, pid_t pid,
		  bool relay_dns, struct pb_error *err)
{
	__autofree char *namespace = xasprintf("/proc/%d/ns/net", pid);
	const char *const argv[] = {
		program, "--configure", "--mtu=65520", "--disable-host-loopback", "--enable-ipv6",
		"--enable-sandbox", "--enable-seccomp", "--exit-fd=3", "--ready-fd=4",
		"--netns-type=path", namespace, NETWORK_LINK, relay_dns ? NULL : "--disable-dns",
		NULL
	};
	int lifeline[2] = { -1, -1 }, ready[2] = { -1, -1 }, log[2] = { -1, -1 };
	int ret = set_up_ipv6(namespace, quieten_ipv6, err);

	if (!ret && (pipe2(lifeline, O_CLOEXEC) || pipe2(ready, O_CLOEXEC) ||
		     pipe2(log, O_CLOEXEC | O_NONBLOCK)))
		ret = pb_fail_errno(err, "cannot make a pipe");
	network->slirp.shielded = true;
	ret = ret ?: loop_spawn(loop, &network->slirp, argv,
				(int[]){ -1, -1, log[1], lifeline[0], ready[1] }, 5, err);
	network->lifeline = lifeline[1];
	network->log = log[0];
	close_fd(&lifeline[0]);
	close_fd(&ready[1]);
	close_fd(&log[1]);
	if (!ret && !await_ready(loop, ready[0]))
		ret = fail_start(network, program, err);
	close_fd(&ready[0]);
	return ret ?: set_up_ipv6(namespace, add_ipv6_address, err);
}

/* The send queues of the namespace's TCP sockets, closed ones too, but for those on loopback. */
static uint64_t unsent_inside(pid_t pid, const char *table)
{
	__autofree char *path = xasprintf("/proc/%d/net/%s", pid, table);
	__autofclose FILE *file = fopen(path, "re");
	char line[512], peer[33], queued[9];
	uint64_t sum = 0;

	while (file && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%*s %*s %32[0-9A-F]:%*s %*s %8[0-9A-F]", peer, queued) != 2 ||
		    !strcmp(peer, "00000000000000000000000001000000") ||
		    ((strlen(peer) == 8 || !strncmp(peer, "0000000000000000FFFF0000", 24)) &&
		     !strcmp(peer + strlen(peer) - 2, "7F")))
			continue;
		sum += strtoull(queued, NULL, 16);
	}
	return sum;
}

static uint64_t unsent_outside(pid_t slirp)
{
	__autofree char *path = xasprintf("/proc/%d/fd", slirp);
	__autoclosedir DIR *listing = opendir(path);
	__autoclose int process = pidfd_open(slirp, 0);
	struct dirent *entry;
	uint64_t sum = 0;

	while (listing && (entry = next_entry(listing))) {
		__autoclose int fd = pidfd_getfd(process, (int)strtol(entry->d_name, NULL, 10), 0);
		int queued, type;

		if (!getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) &&
		    !ioctl(fd, SIOCOUTQ, &queued))
			sum += queued;
	}
	return sum;
}

static bool is_asleep(pid_t pid)
{
	__autofree char *path = xasprintf("/proc/%d/stat", pid);
	__autofree char *line = read_file(AT_FDCWD, path, 4096);
	const char *end = line ? strrchr(line, ')') : NULL;

	return !end || !strncmp(end, ") S", 3);
}

/*
 * In the order that bytes travel, so that none slips between two looks.  When
 * slirp4netns sleeps, it holds bytes only for a socket that is full.
 */
uint64_t network_unsent(const struct network *network, pid_t pid)
{
	uint64_t sum;

	if (!network->slirp.running && !network->alone)
		return 0;
	sum = unsent_inside(pid, "tcp") + unsent_inside(pid, "tcp6");
	if (network->alone)
		return sum;
	sum += !is_asleep(network->slirp.pid);
	sum += unsent_outside(network->slirp.pid);
	return sum + !is_asleep(network->slirp.pid);
}

void network_stop(struct network *network, struct loop *loop)
{
	network->slirp.ended = NULL;
	close_fd(&network->lifeline);
	loop_wait_child(loop, &network->slirp, EXIT_LIMIT);
	close_fd(&network->log);
}
