/* SPDX-License-Identifier: GPL-2.0 */
/* Links, addresses and routes of the caller's network namespace.  These return -1 and set errno. */
#ifndef PBOX_RTNL_H
#define PBOX_RTNL_H

#include <libmnl/libmnl.h>
#include <stdint.h>

#include <linux/rtnetlink.h>

#define RTNL_CREATE	(NLM_F_CREATE | NLM_F_EXCL)

union rtnl_request {
	struct nlmsghdr msg;
	char room[1024];
};

struct rtnl_route {
	int family;
	uint8_t table, type;
	const void *to;		/* one address; NULL for every one */
	const void *via;	/* or NULL */
	unsigned int link;
};

struct nlmsghdr *rtnl_begin(union rtnl_request *request, int type, int flags);
void rtnl_put_link(struct nlmsghdr *msg, unsigned int index, unsigned int flags);
int rtnl_call(const struct nlmsghdr *msg);

/*
 * A pair whose near end is up, has @index, and is a port of any @bridge.  The far end is @name in
 * @netns, with a hardware address that ends in @suffix.
 */
int rtnl_add_veth(unsigned int index, unsigned int bridge, int netns, const char *name,
		  uint32_t suffix);
int rtnl_raise(unsigned int link);
int rtnl_add_address(unsigned int link, int family, const void *addr, unsigned int prefix);
int rtnl_add_route(const struct rtnl_route *route);
/* Returns the RTN_* of the way to @addr. */
int rtnl_route_type(int family, const void *addr);

#endif /* PBOX_RTNL_H */
