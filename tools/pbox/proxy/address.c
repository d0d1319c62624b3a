// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "proxy/address.h"
#include "session/alloc.h"

struct pb_dest address_to_dest(const struct sockaddr *address)
{
	const struct sockaddr_in6 *v6 = (const void *)address;
	const struct sockaddr_in *v4 = (const void *)address;
	struct pb_dest dest = { .prefix = 128, .proto = IPPROTO_TCP };

	if (address->sa_family == AF_INET6) {
		dest.addr = v6->sin6_addr;
		dest.port = ntohs(v6->sin6_port);
	} else {
		dest.addr.s6_addr16[5] = 0xffff;
		dest.addr.s6_addr32[3] = v4->sin_addr.s_addr;
		dest.port = ntohs(v4->sin_port);
	}
	return dest;
}

socklen_t address_from_dest(const struct pb_dest *dest, union address *address)
{
	memset(address, 0, sizeof(*address));
	if (IN6_IS_ADDR_V4MAPPED(&dest->addr)) {
		address->v4.sin_family = AF_INET;
		address->v4.sin_addr.s_addr = dest->addr.s6_addr32[3];
		address->v4.sin_port = htons(dest->port);
		return sizeof(address->v4);
	}
	address->v6.sin6_family = AF_INET6;
	address->v6.sin6_addr = dest->addr;
	address->v6.sin6_port = htons(dest->port);
	return sizeof(address->v6);
}

char *address_authority(const struct pb_dest *dest, uint16_t usual_port)
{
	bool brackets = !*dest->host && !IN6_IS_ADDR_V4MAPPED(&dest->addr);
	char addr[PB_DEST_SIZE], port[sizeof(":65535")] = "";

	if (dest->port && dest->port != usual_port)
		snprintf(port, sizeof(port), ":%u", dest->port);
	return xasprintf(brackets ? "[%s]%s" : "%s%s",
			 *dest->host ? dest->host : pb_format_addr(dest, addr), port);
}
