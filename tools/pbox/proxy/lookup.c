// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <string.h>

#include "broker/datagram.h"
#include "proxy/lookup.h"
#include "proxy/proxy.h"

#define RANGE_START	0xc6120000U
#define RANGE_SIZE	(1U << 17)
#define NAMES_MAX	32768
#define TTL		300
#define QUERIES_A_TURN	32

static char *names[RANGE_SIZE];
static unsigned int nr_names;

/* FNV-1a.  A replay must give the addresses that its session did, so this never changes. */
static uint32_t hash_name(const char *name)
{
	uint32_t hash = 2166136261U;

	for (; *name; name++)
		hash = (hash ^ (uint8_t)*name) * 16777619U;
	return hash ^ hash >> 17;
}

static bool assign(const char *name, struct in_addr *addr)
{
	uint32_t slot = hash_name(name) % RANGE_SIZE;

	/* Some programs take x.x.x.0 and x.x.x.255 for a network's own. */
	while (slot % 256 == 0 || slot % 256 == 255 || (names[slot] && strcmp(names[slot], name) != 0))
		slot = (slot + 1) % RANGE_SIZE;
	if (!names[slot]) {
		if (nr_names == NAMES_MAX)
			return false;
		names[slot] = xstrdup(name);
		nr_names++;
	}
	addr->s_addr = htonl(RANGE_START + slot);
	return true;
}

bool lookup_name(struct pb_dest *dest)
{
	uint32_t slot = ntohl(dest->addr.s6_addr32[3]) - RANGE_START;

	if (!IN6_IS_ADDR_V4MAPPED(&dest->addr) || slot >= RANGE_SIZE)
		return true;
	if (!names[slot])
		return false;
	snprintf(dest->host, sizeof(dest->host), "%s", names[slot]);
	dest->addr = in6addr_any;
	dest->prefix = 0;
	return true;
}

static void report_fault(enum dns_code code, uint64_t connection, uint16_t source_port)
{
	proxy_tell(MESSAGE_REFUSAL, 0,
		   must(json_pack("{sI, si, si, ss, ss}", "connection", (json_int_t)connection,
				  "source_port", source_port, "port", LOOKUP_PORT,
				  "reason", code == DNS_NOTIMP ? "unsupported" : "malformed",
				  "detail", "what was sent to port 53 is no DNS query")));
}

size_t lookup_answer(const void *packet, size_t len, uint64_t connection, uint16_t source_port,
		     uint8_t answer[DNS_ANSWER_MAX])
{
	struct dns_query query;
	enum dns_code code = dns_read_query(packet, len, &query);
	char text[INET_ADDRSTRLEN];
	const char *given = NULL;
	struct in_addr addr;

	if (code == DNS_OK && query.qtype == DNS_TYPE_A) {
		if (assign(query.name, &addr))
			given = inet_ntop(AF_INET, &addr, text, sizeof(text));
		else
			code = DNS_SERVFAIL;
	}
	if (*query.name)
		proxy_tell(MESSAGE_LOOKUP, 0,
			   must(json_pack("{ss, si, si, ss*}", "name", query.name,
					  "qtype", query.qtype, "source_port", source_port,
					  "addr", given)));
	else
		report_fault(code, connection, source_port);
	return dns_write_answer(&query, code, given ? &addr : NULL, TTL, answer);
}

static void on_queries(evutil_socket_t fd, short what, void *arg)
{
	for (int i = 0; i < QUERIES_A_TURN; i++) {
		uint8_t query[LOOKUP_QUERY_MAX], answer[DNS_ANSWER_MAX];
		struct datagram datagram;
		ssize_t len = datagram_receive(&datagram, fd, query, sizeof(query));
		size_t size;

		if (len < 0)
			return;
		/* The port lies at the same place in both families. */
		size = lookup_answer(query, len, 0, ntohs(datagram.peer.sin6_port), answer);
		if (size)
			datagram_answer(&datagram, answer, size);
	}
}

void lookup_serve(int fd)
{
	datagram_prepare(fd);
	event_add(must(event_new(proxy.base, fd, EV_READ | EV_PERSIST, on_queries, NULL)), NULL);
}
