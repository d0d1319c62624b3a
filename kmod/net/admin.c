// SPDX-License-Identifier: GPL-2.0
/* Requests that would give a sandbox a path that its backstop is not on. */
#include <linux/rtnetlink.h>
#include <linux/security.h>
#include <linux/user_namespace.h>
#include <net/genetlink.h>
#include <net/sock.h>

#include "../hook.h"
#include "../netlink.h"
#include "admin.h"
#include "state.h"

/*
 * Every ioctl, socket option and netlink request that changes a network asks for
 * one of these two.  A task keeps them only in a user namespace below the one
 * that owns the sandbox's network, where they reach nothing but what it made.
 */
PBOX_CHECK(4, int, security_capable, const struct cred *, cred, struct user_namespace *, ns,
	   int, cap, unsigned int, opts)
{
	if (cap != CAP_NET_ADMIN && cap != CAP_NET_RAW)
		return 0;
	return cred->user_ns->level > sb->net_ns->user_ns->level ? 0 : -EPERM;
}

bool pbox_is_netlink_offered(int protocol)
{
	return protocol == NETLINK_ROUTE || protocol == NETLINK_GENERIC ||
	       protocol == NETLINK_SOCK_DIAG || protocol == NETLINK_KOBJECT_UEVENT;
}

/*
 * Questions, and what it takes to set up the loopback device of a namespace made
 * inside.  No link is made even there, since the kernel puts a veth's peer in any
 * namespace that is named, with no check of privilege.
 */
static bool is_plain_route_request(const struct nlmsghdr *request)
{
	switch (request->nlmsg_type) {
	case RTM_NEWADDR:
	case RTM_DELADDR:
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
		return true;
	case RTM_NEWLINK:
	case RTM_SETLINK:
		return nlmsg_len(request) <= sizeof(struct ifinfomsg);
	default:
		return rtnl_msgtype_kind(request->nlmsg_type) == RTNL_KIND_GET;
	}
}

static bool is_plain_request(int protocol, const struct nlmsghdr *request)
{
	u16 type = request->nlmsg_type;

	switch (protocol) {
	case NETLINK_ROUTE:
		return type < NLMSG_MIN_TYPE || is_plain_route_request(request);
	case NETLINK_GENERIC:
		/* The module's own family refuses a sandbox by itself. */
		return type < NLMSG_MIN_TYPE || type == GENL_ID_CTRL || type == pbox_family.id;
	default:
		return false;
	}
}

/* @skb is the kernel's copy, and is walked as netlink_rcv_skb() will walk it. */
static bool may_send(const struct sock *sk, const struct sk_buff *skb)
{
	const struct nlmsghdr *request;
	int left;

	if (sk->sk_protocol == NETLINK_SOCK_DIAG)
		return true;
	nlmsg_for_each_msg(request, nlmsg_hdr(skb), skb->len, left)
		if (!is_plain_request(sk->sk_protocol, request))
			return false;
	/* With no whole request in them, the bytes can only be meant for another process. */
	return left != skb->len;
}

PBOX_CHECK(2, int, security_netlink_send, struct sock *, sk, struct sk_buff *, skb)
{
	return may_send(sk, skb) ? 0 : pbox_deny_send(sb);
}

#ifdef CONFIG_KEYS
/* Callout data has the host run a helper, which looks up a name of the caller's choice. */
PBOX_CHECK(1, long, __x64_sys_request_key, const struct pt_regs *, call)
{
	return call->dx ? pbox_deny_send(sb) : 0;
}

#ifdef CONFIG_IA32_EMULATION
PBOX_CHECK(1, long, __ia32_sys_request_key, const struct pt_regs *, call)
{
	return (u32)call->dx ? pbox_deny_send(sb) : 0;
}
#endif
#endif

static struct pbox_hook hooks[] = {
	PBOX_CHECKED(security_capable),
	PBOX_CHECKED(security_netlink_send),
#ifdef CONFIG_KEYS
	PBOX_CHECKED(__x64_sys_request_key),
#ifdef CONFIG_IA32_EMULATION
	PBOX_CHECKED(__ia32_sys_request_key),
#endif
#endif
};

int __init pbox_admin_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
