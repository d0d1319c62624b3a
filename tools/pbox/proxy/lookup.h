/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The sandbox's name server.  Each name gets an address of 198.18.0.0/15, by which a later
 * connection is known to be for that name.  No query goes anywhere.
 */
#ifndef PBOX_PROXY_LOOKUP_H
#define PBOX_PROXY_LOOKUP_H

#include "dest.h"
#include "proxy/parse/dns.h"

#define LOOKUP_PORT		53
#define LOOKUP_QUERY_MAX	4096

/* Takes over a UDP socket. */
void lookup_serve(int fd);
/* Reports it.  Returns the length of the answer, or 0 for none.  @connection is 0 for UDP. */
size_t lookup_answer(const void *packet, size_t len, uint64_t connection, uint16_t source_port,
		     uint8_t answer[DNS_ANSWER_MAX]);
/* If @dest's address stands for a name, that takes its place.  False if it was never given out. */
bool lookup_name(struct pb_dest *dest);

#endif /* PBOX_PROXY_LOOKUP_H */
