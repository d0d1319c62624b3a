// SPDX-License-Identifier: GPL-2.0
#include <stdbool.h>
#include <string.h>

#include "broker/reach.h"
#include "session/rtnl.h"
#include "util.h"

#define WHOLE_ADDRESS	128
#define IPV4(a, b, c, bits)	{ { [10] = 0xff, 0xff, a, b, c }, 96 + (bits) }

struct block {
	uint8_t start[16];
	uint8_t prefix;
};

static const struct block private_blocks[] = {
	IPV4(10, 0, 0, 8),
	IPV4(100, 64, 0, 10),
	IPV4(169, 254, 0, 16),
	IPV4(172, 16, 0, 12),
	IPV4(192, 0, 0, 24),
	IPV4(192, 168, 0, 16),
	IPV4(198, 18, 0, 15),
	IPV4(224, 0, 0, 3),
	{ { 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01 }, 48 },
	{ { 0xfc }, 7 },
	{ { 0xfe, 0x80 }, 10 },
	{ { 0xfe, 0xc0 }, 10 },
	{ { 0xff }, 8 },
};

/* These mean the host itself, whatever its routes. */
static const struct block own_blocks[] = {
	IPV4(0, 0, 0, 8),
	IPV4(127, 0, 0, 8),
	{ {}, 96 },
};

/* NAT64 and 6to4, which lead to the IPv4 address that follows the prefix. */
static const struct block translated_blocks[] = {
	{ { 0x00, 0x64, 0xff, 0x9b }, 96 },
	{ { 0x20, 0x02 }, 16 },
};

/* The prefix of the first block that has @addr, or 0. */
static uint8_t find(const struct block *block, size_t count, const struct in6_addr *addr)
{
	for (; count--; block++) {
		unsigned int whole = block->prefix / 8, rest = block->prefix % 8;

		if (!memcmp(addr, block->start, whole) &&
		    !((addr->s6_addr[whole] ^ block->start[whole]) >> (8 - rest)))
			return block->prefix;
	}
	return 0;
}

/* It is taken to be, unless the kernel says that it is not. */
static bool is_own(const struct in6_addr *addr)
{
	int type = IN6_IS_ADDR_V4MAPPED(addr) ? rtnl_route_type(AF_INET, &addr->s6_addr[12]) :
						rtnl_route_type(AF_INET6, addr);

	if (type < 0)
		return errno != ENETUNREACH && errno != EHOSTUNREACH;
	return type != RTN_UNICAST;
}

static uint8_t guard_directly(const struct in6_addr *addr)
{
	if (find(own_blocks, ARRAY_SIZE(own_blocks), addr) || is_own(addr))
		return WHOLE_ADDRESS;
	return find(private_blocks, ARRAY_SIZE(private_blocks), addr);
}

uint8_t reach_guard(const struct in6_addr *addr)
{
	uint8_t prefix = find(translated_blocks, ARRAY_SIZE(translated_blocks), addr);
	struct in6_addr inner = { .s6_addr = { [10] = 0xff, 0xff } };

	memcpy(&inner.s6_addr[12], &addr->s6_addr[prefix / 8], sizeof(struct in_addr));
	return prefix && guard_directly(&inner) ? WHOLE_ADDRESS : guard_directly(addr);
}
