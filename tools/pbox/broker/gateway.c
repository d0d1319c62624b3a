// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>

#include "broker/gateway.h"
#include "broker/steering.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/netns.h"
#include "session/network.h"
#include "session/rtnl.h"

#define LOOPBACK	1
/* Not the far end's: the kernel may take a second to notice the carrier of such a pair. */
#define NEAR_END	1000
#define HARDWARE_SUFFIX	0x0a000264
#define IPV6_SETTINGS	"/proc/sys/net/ipv6/conf/default/"

/* The addresses are those that a sandbox has under --net hold. */
static const struct family {
	int family;
	const char *gateway, *sandbox;
	unsigned int prefix, bits;
} families[] = {
	{ AF_INET, "10.0.2.2", "10.0.2.100", 24, 32 },
	{ AF_INET6, "fd00::2", "fd00::100", 64, 128 },
};

static bool has_ipv6(void)
{
	return !access(IPV6_SETTINGS, F_OK);
}

/* Like all that follows, this acts on the caller's namespace, returns -1 and sets errno. */
static int quieten_ipv6(void *unused)
{
	if (!has_ipv6())
		return 0;
	return write_file(AT_FDCWD, IPV6_SETTINGS "accept_dad", "0") ?:
	       write_file(AT_FDCWD, IPV6_SETTINGS "accept_ra", "0") ?:
	       write_file(AT_FDCWD, IPV6_SETTINGS "disable_ipv6", "0");
}

static int route_gateway(const struct family *of)
{
	struct rtnl_route all = { of->family, RT_TABLE_LOCAL, RTN_LOCAL, .link = LOOPBACK };
	struct in6_addr own, sandbox;
	struct rtnl_route back = { of->family, RT_TABLE_LOCAL, RTN_UNICAST, &sandbox, NULL, NEAR_END };

	inet_pton(of->family, of->gateway, &own);
	inet_pton(of->family, of->sandbox, &sandbox);
	return rtnl_add_address(NEAR_END, of->family, &own, of->bits) ?: rtnl_add_route(&back) ?:
	       rtnl_add_route(&all);
}

static int route_sandbox(const struct family *of)
{
	unsigned int link = if_nametoindex(NETWORK_LINK);
	struct in6_addr own, gateway;
	struct rtnl_route out = { of->family, RT_TABLE_MAIN, RTN_UNICAST, NULL, &gateway, link };

	inet_pton(of->family, of->sandbox, &own);
	inet_pton(of->family, of->gateway, &gateway);
	return rtnl_raise(link) ?: rtnl_add_address(link, of->family, &own, of->prefix) ?:
	       rtnl_add_route(&out);
}

static int each_family(int (*route)(const struct family *of))
{
	return route(&families[0]) ?: has_ipv6() ? route(&families[1]) : 0;
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

/* It may answer from any address.  An IPv6 listener takes IPv4 too. */
static int open_socket(int *fd, int family, int type, uint16_t port)
{
	struct sockaddr_in6 any = { .sin6_family = family, .sin6_port = htons(port) };

	*fd = socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*fd < 0 || set_option(*fd, SOL_IP, IP_TRANSPARENT, 1) ||
	    (family == AF_INET6 && set_option(*fd, SOL_IPV6, IPV6_V6ONLY, type == SOCK_DGRAM)))
		return -1;
	return bind(*fd, (struct sockaddr *)&any, sizeof(any));
}

static int open_sockets(struct gateway *gateway, int sockets[GATEWAY_SOCKETS])
{
	bool ipv6 = has_ipv6();

	if (open_socket(&sockets[0], ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM, 0) ||
	    listen(sockets[0], SOMAXCONN) ||
	    open_socket(&sockets[1], AF_INET, SOCK_DGRAM, GATEWAY_DNS_PORT) ||
	    (ipv6 && open_socket(&sockets[2], AF_INET6, SOCK_DGRAM, GATEWAY_DNS_PORT)))
		return -1;
	gateway->table = open(ipv6 ? "/proc/self/net/tcp6" : "/proc/self/net/tcp",
			      O_RDONLY | O_CLOEXEC);
	return gateway->table < 0 ? -1 : 0;
}

static int wire(struct gateway *gateway, int sandbox, int sockets[GATEWAY_SOCKETS])
{
	return quieten_ipv6(NULL) ?: setns(gateway->netns, CLONE_NEWNET) ?: rtnl_raise(LOOPBACK) ?:
	       rtnl_add_veth(NEAR_END, 0, sandbox, NETWORK_LINK, HARDWARE_SUFFIX) ?:
	       setns(sandbox, CLONE_NEWNET) ?: each_family(route_sandbox) ?:
	       setns(gateway->netns, CLONE_NEWNET) ?: each_family(route_gateway) ?:
	       open_sockets(gateway, sockets);
}

/* @sandbox is a namespace, or -1 with errno. */
static int link_to(struct gateway *gateway, int sandbox, int sockets[GATEWAY_SOCKETS],
		   struct pb_error *err)
{
	int own, ret = 0;

	for (int i = 0; i < GATEWAY_SOCKETS; i++)
		sockets[i] = -1;
	gateway->netns = sandbox < 0 ? -1 : netns_new(quieten_ipv6, NULL);
	own = gateway->netns < 0 ? -1 : netns_visit(sandbox);
	if (own < 0)
		return pb_fail_errno(err, "cannot make a network namespace for the proxy");
	if (wire(gateway, sandbox, sockets))
		ret = pb_fail(err, errno, "cannot link the sandbox to the proxy: %m; %s",
			      "it needs the kernel's veth module");
	netns_return(own);
	if (ret)
		return ret;

	gateway->steering = steering_attach(gateway->netns, sockets[0]);
	if (gateway->steering < 0)
		return pb_fail(err, errno, "cannot lead connections to the proxy: %m; %s",
			       "it needs bpf(), or give --net hold");
	return 0;
}

int gateway_open(struct gateway *gateway, pid_t pid, int sockets[GATEWAY_SOCKETS],
		 struct pb_error *err)
{
	__autofree char *path = xasprintf("/proc/%d/ns/net", pid);
	__autoclose int sandbox = pid ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (!pid)
		gateway->near = netns_new(quieten_ipv6, NULL);
	return link_to(gateway, pid ? sandbox : gateway->near, sockets, err);
}

static bool leads_out(const struct pb_dest *dest)
{
	const struct in6_addr *addr = &dest->addr;
	uint32_t v4 = ntohl(addr->s6_addr32[3]), host_bits = UINT32_MAX >> families[0].prefix;
	struct in6_addr own;

	if (!IN6_IS_ADDR_V4MAPPED(addr)) {
		inet_pton(AF_INET6, families[1].sandbox, &own);
		return !IN6_IS_ADDR_UNSPECIFIED(addr) && !IN6_IS_ADDR_LOOPBACK(addr) &&
		       !IN6_IS_ADDR_MULTICAST(addr) && !IN6_IS_ADDR_LINKLOCAL(addr) &&
		       !IN6_ARE_ADDR_EQUAL(addr, &own);
	}
	inet_pton(AF_INET, families[0].sandbox, &own);
	return v4 >> 24 && v4 >> 24 != IN_LOOPBACKNET && !IN_MULTICAST(v4) &&
	       v4 != INADDR_BROADCAST && v4 != ntohl(own.s6_addr32[0]) &&
	       v4 != (ntohl(own.s6_addr32[0]) | host_bits);
}

static int open_near(const struct gateway *gateway, int family, int type)
{
	int own = netns_visit(gateway->near), fd;

	if (own < 0)
		return -1;
	fd = socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	netns_return(own);
	return fd;
}

int gateway_connect(const struct gateway *gateway, const struct pb_dest *dest, uint16_t *port)
{
	int family = IN6_IS_ADDR_V4MAPPED(&dest->addr) ? AF_INET : AF_INET6, fd;
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} from = { .v6.sin6_family = family }, to = from;
	bool tcp = dest->proto == IPPROTO_TCP;
	socklen_t len = sizeof(from);

	if (!leads_out(dest) || (tcp ? !dest->port : dest->port != GATEWAY_DNS_PORT)) {
		errno = ENETUNREACH;
		return -1;
	}
	to.v6.sin6_port = htons(dest->port);
	if (family == AF_INET)
		to.v4.sin_addr.s_addr = dest->addr.s6_addr32[3];
	else
		to.v6.sin6_addr = dest->addr;
	/* connect() alone would share a port among destinations. */
	fd = open_near(gateway, family, tcp ? SOCK_STREAM : SOCK_DGRAM);
	if (fd < 0 || (tcp && set_option(fd, SOL_TCP, TCP_NODELAY, 1)) ||
	    bind(fd, &from.any, sizeof(from)) || getsockname(fd, &from.any, &len) ||
	    (connect(fd, &to.any, sizeof(to)) && errno != EINPROGRESS))
		close_fd(&fd);
	*port = ntohs(from.v6.sin6_port);
	return fd;
}

int gateway_check(struct pb_error *err)
{
	__cleanup(gateway_close) struct gateway gateway = GATEWAY_INIT;
	int sockets[GATEWAY_SOCKETS];
	int ret = gateway_open(&gateway, 0, sockets, err);

	for (int i = 0; i < GATEWAY_SOCKETS; i++)
		close_fd(&sockets[i]);
	return ret;
}

bool gateway_busy(const struct gateway *gateway)
{
	__autofclose FILE *table = NULL;
	char line[512], hex[3];

	if (gateway->table < 0 || lseek(gateway->table, 0, SEEK_SET))
		return false;
	table = must(fdopen(fcntl(gateway->table, F_DUPFD_CLOEXEC, 0), "r"));
	while (fgets(line, sizeof(line), table)) {
		long state = sscanf(line, "%*s %*s %*s %2s", hex) == 1 ? strtol(hex, NULL, 16) : 0;

		if (state == TCP_SYN_RECV || state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT)
			return true;
	}
	return false;
}

void gateway_close(struct gateway *gateway)
{
	close_fd(&gateway->table);
	close_fd(&gateway->steering);
	close_fd(&gateway->near);
	close_fd(&gateway->netns);
}
