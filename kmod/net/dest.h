/* SPDX-License-Identifier: GPL-2.0 */
/* Destinations, and patterns of them. */
#ifndef _PBOX_NET_DEST_H
#define _PBOX_NET_DEST_H

#include <net/ipv6.h>

#include "../../uapi/pbox.h"

/**
 * struct pbox_dest - where a send goes; it has no holes, so its bytes can be hashed
 * @addr: IPv4 is mapped
 * @port: in host order
 * @proto: IPPROTO_TCP or IPPROTO_UDP
 * @prefix: how many bits of @addr count
 *
 * Only in a pattern is @prefix less than 128, or a zero @port or @proto a wildcard.
 */
struct pbox_dest {
	struct in6_addr addr;
	u16 port;
	u8 proto;
	u8 prefix;
};

#define PBOX_PREFIX_ALL	128

/**
 * struct pbox_target - where a request goes
 * @dest: its prefix is 0 while only the name is known
 * @guard: the shortest prefix that may allow a guarded address, or 0
 * @host: the name, or an empty string
 */
struct pbox_target {
	struct pbox_dest dest;
	u8 guard;
	char host[PBOX_HOST_SIZE];
};

static inline bool pbox_dest_equal(const struct pbox_dest *a, const struct pbox_dest *b)
{
	return ipv6_addr_equal(&a->addr, &b->addr) && a->port == b->port && a->proto == b->proto &&
	       a->prefix == b->prefix;
}

bool pbox_dest_matches(const struct pbox_dest *pattern, const struct pbox_dest *dest);
/* Whether @host is a name as the ABI spells it, or if @pattern is set, a suffix too. */
bool pbox_host_valid(const char *host, bool pattern);

#endif /* _PBOX_NET_DEST_H */
