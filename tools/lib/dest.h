/* SPDX-License-Identifier: GPL-2.0 */
/* Destinations: ADDR[/BITS][:PORT], with IPv6 in brackets; HOST[:PORT]; *.SUFFIX[:PORT]. */
#ifndef PB_DEST_H
#define PB_DEST_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "../../uapi/pbox.h"
#include "error.h"

#define PB_DEST_SIZE	(PBOX_HOST_SIZE + 8)

struct pb_dest {
	struct in6_addr addr;	/* IPv4 is mapped */
	uint8_t prefix;		/* of 128 bits; 128 in a hold */
	uint8_t proto;		/* 0 in a rule: TCP and UDP */
	uint16_t port;		/* 0 in a rule: every port */
	char host[PBOX_HOST_SIZE];	/* or empty; if there is no address too, @prefix is 0 */
};

/* False for a name alone. */
static inline bool pb_dest_has_addr(const struct pb_dest *dest)
{
	return !*dest->host || dest->prefix;
}

bool pb_dest_equal(const struct pb_dest *a, const struct pb_dest *b);

/* A name comes out in lower case, with no final dot. */
int pb_parse_dest(const char *text, struct pb_dest *dest, struct pb_error *err);
/* As pb_parse_dest() reads it; by its name, if it has one.  These return @buf. */
const char *pb_format_dest(const struct pb_dest *dest, char buf[PB_DEST_SIZE]);
/* The address alone, with no brackets. */
const char *pb_format_addr(const struct pb_dest *dest, char buf[PB_DEST_SIZE]);

#endif /* PB_DEST_H */
