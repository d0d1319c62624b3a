// SPDX-License-Identifier: GPL-2.0
/* Which sockets a sandbox may use, and the operations that they get. */
#include <linux/module.h>
#include <linux/security.h>
#include <net/tcp.h>

#include "../clock/clock.h"
#include "../compat.h"
#include "../hook.h"
#include "../shortcut.h"
#include "admin.h"
#include "deliver.h"
#include "send.h"
#include "socket.h"
#include "traffic.h"
#include "unix.h"

struct socket_kind {
	int family;
	int type;
	const struct proto_ops *inet;	/* NULL if the kernel lacks the family */
	struct proto_ops ops;
};

static struct socket_kind kinds[] __ro_after_init = {
	{ AF_INET, SOCK_STREAM },
	{ AF_INET, SOCK_DGRAM },
	{ AF_INET6, SOCK_STREAM },
	{ AF_INET6, SOCK_DGRAM },
};

static const struct proto_ops *inet_ops(const struct socket *sock)
{
	return container_of(sock->ops, struct socket_kind, ops)->inet;
}

static int stream_connect(struct socket *sock, struct sockaddr *addr, int len, int flags)
{
	return pbox_stream_connect(pbox_flow_of_socket(sock), addr, len, flags);
}

static int stream_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	return pbox_stream_send(pbox_flow_of_socket(sock), msg);
}

static int datagram_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
#ifdef PBOX_HAS_SENDPAGE
	/* As udp_sendpage() does, or each page would be a datagram. */
	if (msg->msg_flags & MSG_SENDPAGE_NOTLAST)
		msg->msg_flags |= MSG_MORE;
#endif
	return pbox_datagram_send(pbox_flow_of_socket(sock), msg);
}

static int datagram_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	return pbox_traffic_receive(pbox_flow_of_socket(sock), msg, len, flags);
}

/* While its connection is held the sock is closed, but must look as if it had sent a SYN. */
static noinline int receive_once_connected(struct pbox_flow *flow, struct msghdr *msg, size_t len,
					   int flags)
{
	long timeo = sock_rcvtimeo(flow->sk, flags & (MSG_DONTWAIT | MSG_ERRQUEUE));

	return pbox_stream_await_connect(flow, timeo) ?:
	       flow->inet->recvmsg(flow->sock, msg, len, flags);
}

static int stream_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	struct pbox_flow *flow = pbox_flow_of_socket(sock);

	/* Pairs with the release in pbox_flow_idle(). */
	if (unlikely(smp_load_acquire(&flow->connecting)))
		return receive_once_connected(flow, msg, len, flags);
	return flow->inet->recvmsg(sock, msg, len, flags);
}

static __poll_t stream_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct pbox_flow *flow = pbox_flow_of_socket(sock);
	__poll_t hidden = 0;

	sock_poll_wait(file, sock, wait);
	/* Pairs with the release in pbox_flow_idle(). */
	if (smp_load_acquire(&flow->connecting))
		return 0;
	if (READ_ONCE(flow->busy))
		hidden = EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND;
	return flow->inet->poll(file, sock, NULL) & ~hidden;
}

static int PBOX_ACCEPT(stream_accept, listener, sock)
{
	const struct pbox_flow *parent = pbox_flow_of_socket(listener);
	struct pbox_flow *flow;
	int err;

	err = pbox_call_accept(parent->inet, listener, sock);
	if (err)
		return err;
	flow = pbox_flow_new(parent->net, sock, parent->inet);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	pbox_stream_accepted(flow);
	return 0;
}

static int flow_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
			   unsigned int len)
{
	/* These two replace the socket's operations. */
	if (level == SOL_TCP && name == TCP_ULP)
		return -ENOENT;
	if (level == SOL_IPV6 && name == IPV6_ADDRFORM)
		return -ENOPROTOOPT;
	/* These two make or change a connection by other calls than connect(). */
	if (level == SOL_TCP && name == TCP_FASTOPEN_CONNECT)
		return -EOPNOTSUPP;
	if (level == SOL_TCP && name == TCP_REPAIR)
		return -EPERM;
	return inet_ops(sock)->setsockopt(sock, level, name, value, len);
}

static int flow_shutdown(struct socket *sock, int how)
{
	return pbox_shutdown(pbox_flow_of_socket(sock), how);
}

static int flow_release(struct socket *sock)
{
	struct pbox_flow *flow = pbox_flow_of_socket(sock);

	/* A socket from a failed accept() has none. */
	if (!flow)
		return inet_ops(sock)->release(sock);
	pbox_close(flow);
	return 0;
}

/* These two families need no hold: unix.c and admin.c limit what they reach. */
static __always_inline bool is_local_family(int family)
{
	return family == AF_UNIX || family == AF_NETLINK;
}

/* Before the kernel would load a module for the family or the protocol. */
PBOX_CHECK(4, int, security_socket_create, int, family, int, type, int, protocol, int, kern)
{
	if (kern || family == AF_UNIX)
		return 0;
	if (family == AF_NETLINK)
		return pbox_is_netlink_offered(protocol) ? 0 : -EPROTONOSUPPORT;
	if (family == AF_PACKET)
		return -EPERM;
	if (family != AF_INET && family != AF_INET6)
		return -EAFNOSUPPORT;
	if (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
		return 0;
	if (type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP))
		return 0;
	return type == SOCK_RAW ? -EPERM : -EPROTONOSUPPORT;
}

/* The role's own, or one that it made in a user namespace and cannot link to any other. */
static bool may_use_namespace(const struct pbox_sandbox *sb, const struct net *net)
{
	bool own;

	rcu_read_lock();
	own = net_eq(net, pbox_role_of(sb, current)->namespaces.net);
	rcu_read_unlock();
	return own || (pbox_sandbox_entered(sb, current) && net->user_ns != &init_user_ns &&
		       net->user_ns != sb->net_ns->user_ns);
}

static int adopt(struct pbox_sandbox *sb, struct socket *sock)
{
	const struct socket_kind *kind;
	struct pbox_flow *flow;

	if (!may_use_namespace(sb, sock_net(sock->sk)))
		return -EPERM;
	for (kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		if (sock->ops != kind->inet)
			continue;
		flow = pbox_flow_new(sb->net, sock, kind->inet);
		if (IS_ERR(flow))
			return PTR_ERR(flow);
		__module_get(THIS_MODULE);
		WRITE_ONCE(sock->ops, &kind->ops);
		module_put(kind->inet->owner);
		return 0;
	}
	return -EPROTONOSUPPORT;
}

PBOX_CHECK(5, int, security_socket_post_create, struct socket *, sock, int, family, int, type,
	   int, protocol, int, kern)
{
	return kern || is_local_family(family) ? 0 : PBOX_DIVERT;
}

PBOX_WRAP(5, int, security_socket_post_create, struct socket *, sock, int, family, int, type,
	  int, protocol, int, kern)
{
	return pbox_real(security_socket_post_create)(sock, family, type, protocol, kern) ?:
	       adopt(sb, sock);
}

static __always_inline bool is_own_socket(const struct pbox_sandbox *sb,
					  const struct pbox_role *role, struct socket *sock)
{
	const struct pbox_flow *flow;

	if (READ_ONCE(sock->ops)->owner != THIS_MODULE)
		return false;
	flow = pbox_flow_of_socket(sock);
	return flow && flow->net == sb->net && (flow->offline || !role->offline);
}

/*
 * A kernel socket is a file system's or a driver's, working on the task's behalf.
 * So is one that is used under PF_MEMALLOC: a network block device's.
 */
static int check_socket(struct pbox_sandbox *sb, struct socket *sock)
{
	const struct sock *sk = sock->sk;

	if (current->flags & PF_MEMALLOC ||
	    (sk && (sk->sk_kern_sock || is_local_family(sk->sk_family))))
		return 0;
	return is_own_socket(sb, pbox_role_of(sb, current), sock) ? 0 : pbox_deny_send(sb);
}

/* A Unix socket from outside would take a name among the host's. */
PBOX_CHECK(3, int, security_socket_bind, struct socket *, sock, struct sockaddr *, addr, int, len)
{
	if (sock->sk->sk_family == AF_UNIX && !pbox_made_inside(sb, sock->sk))
		return pbox_deny_send(sb);
	return check_socket(sb, sock);
}

PBOX_CHECK(3, int, security_socket_connect, struct socket *, sock, struct sockaddr *, addr,
	   int, len)
{
	return check_socket(sb, sock);
}

PBOX_CHECK(2, int, security_socket_listen, struct socket *, sock, int, backlog)
{
	return check_socket(sb, sock);
}

/* IP options ride on every ACK, joining a group sends a report, and SCTP connects by an option. */
PBOX_CHECK(3, int, security_socket_setsockopt, struct socket *, sock, int, level, int, name)
{
	if (level == SOL_SOCKET)
		return pbox_clock_check_option(sock->sk, name);
	return check_socket(sb, sock);
}

/* SCTP also connects when an option is read. */
PBOX_CHECK(3, int, security_socket_getsockopt, struct socket *, sock, int, level, int, name)
{
	return level == SOL_SCTP ? check_socket(sb, sock) : 0;
}

PBOX_CHECK(3, int, security_socket_sendmsg, struct socket *, sock, struct msghdr *, msg, int, size)
{
	return check_socket(sb, sock);
}

PBOX_SHORTCUT(3, security_socket_sendmsg, struct socket *, sock, struct msghdr *, msg, int, size)
{
	if (is_own_socket(pbox_known_sandbox(), pbox_known_role(), sock))
		return 0;
	return sock->sk && is_local_family(sock->sk->sk_family) ? 0 : PBOX_UNSURE;
}

PBOX_SHORTCUT_STUB(security_socket_sendmsg, "", "");

#ifdef PBOX_HAS_SENDPAGE
PBOX_CHECK(5, ssize_t, generic_splice_sendpage, struct pipe_inode_info *, pipe, struct file *, out,
	   loff_t *, pos, size_t, len, unsigned int, flags)
{
	return check_socket(sb, out->private_data);
}
#endif

static struct pbox_hook hooks[] = {
	PBOX_CHECKED(security_socket_create),
	PBOX_FILTERED(security_socket_post_create),
	PBOX_CHECKED(security_socket_bind),
	PBOX_CHECKED(security_socket_connect),
	PBOX_CHECKED(security_socket_listen),
	PBOX_CHECKED(security_socket_setsockopt),
	PBOX_CHECKED(security_socket_getsockopt),
	PBOX_SHORTENED(security_socket_sendmsg),
#ifdef PBOX_HAS_SENDPAGE
	PBOX_CHECKED(generic_splice_sendpage),
#endif
};

/* IPv6's operations are not exported, so each kind is learnt from a socket. */
static int __init learn_kind(struct socket_kind *kind)
{
	struct proto_ops *ops = &kind->ops;
	struct socket *sock;
	int err;

	err = sock_create_kern(&init_net, kind->family, kind->type, 0, &sock);
	if (err)
		return err == -EAFNOSUPPORT ? 0 : err;
	kind->inet = sock->ops;
	sock_release(sock);

	*ops = *kind->inet;
	ops->owner = THIS_MODULE;
	ops->release = flow_release;
	ops->shutdown = flow_shutdown;
	ops->setsockopt = flow_setsockopt;
#ifdef PBOX_HAS_SENDPAGE
	ops->sendpage = sock_no_sendpage;
#endif
	if (kind->type == SOCK_DGRAM) {
		ops->sendmsg = datagram_sendmsg;
		ops->recvmsg = datagram_recvmsg;
		return 0;
	}
	ops->connect = stream_connect;
	ops->accept = stream_accept;
	ops->poll = stream_poll;
	ops->sendmsg = stream_sendmsg;
	ops->recvmsg = stream_recvmsg;
	return 0;
}

int __init pbox_sockets_init(void)
{
	unsigned int i;
	int err;

	for (i = 0; i < ARRAY_SIZE(kinds); i++) {
		err = learn_kind(&kinds[i]);
		if (err)
			return err;
	}
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
