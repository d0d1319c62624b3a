/* SPDX-License-Identifier: GPL-2.0 */
/* One DNS query, and its answer.  Over TCP, the two bytes of length are the caller's. */
#ifndef PBOX_PARSE_DNS_H
#define PBOX_PARSE_DNS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DNS_NAME_SIZE	254
#define DNS_ANSWER_MAX	512
#define DNS_TYPE_A	1
#define DNS_TYPE_AAAA	28

enum dns_code {
	DNS_IGNORE = -1,	/* too short, or itself an answer: send nothing */
	DNS_OK = 0,
	DNS_FORMERR = 1,
	DNS_SERVFAIL = 2,
	DNS_NXDOMAIN = 3,
	DNS_NOTIMP = 4,
	DNS_REFUSED = 5,
};

/**
 * struct dns_query - a question
 * @name: in lower case, with no last dot.  With DNS_REFUSED it is what was asked, with "?" for
 *	each byte that no host name has, and "." for the root; with other errors it is empty.
 * @qtype: valid whenever @name is not empty
 * @id: the rest is for dns_write_answer()
 * @flags: of the header
 * @question_len: 0 if the question could not be read
 * @question: as it came, since resolvers compare its case
 */
struct dns_query {
	char name[DNS_NAME_SIZE];
	uint16_t qtype;
	uint16_t id, flags, question_len;
	uint8_t question[DNS_NAME_SIZE + 5];
};

/* DNS_OK, or the code to answer with.  A class other than IN, or no host name, is DNS_REFUSED. */
enum dns_code dns_read_query(const void *packet, size_t len, struct dns_query *query);

/* Returns the length.  It has one A record if @code is DNS_OK and there is an @addr; else none. */
size_t dns_write_answer(const struct dns_query *query, enum dns_code code,
			const struct in_addr *addr, uint32_t ttl, uint8_t out[DNS_ANSWER_MAX]);

/*
 * Whether @text is a host name: labels of 1 to 63 letters, digits, "-" and "_", of which the last
 * is no number, since resolvers take 0x7f.1 for an address.  If so, @name is it in lower case and
 * with no last dot.  Also fit for a TLS server name.
 */
bool dns_host_name(const char *text, size_t len, char name[DNS_NAME_SIZE]);

#endif /* PBOX_PARSE_DNS_H */
