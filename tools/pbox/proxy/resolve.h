/* SPDX-License-Identifier: GPL-2.0 */
/* The real addresses of names that have been allowed, by the host's hosts file and name servers. */
#ifndef PBOX_PROXY_RESOLVE_H
#define PBOX_PROXY_RESOLVE_H

#include "dest.h"

/* Of each family. */
#define RESOLVE_FAMILY_MAX	4

/**
 * struct resolution - what is known of a name; exchanges share it
 * @done: the search has ended
 * @error: why @count is 0
 * @count: of @addrs
 * @preferred: the index of the one to try first
 * @addrs: IPv4 first
 */
struct resolution {
	bool done;
	const char *error;
	unsigned int count, preferred;
	struct in6_addr addrs[2 * RESOLVE_FAMILY_MAX];
	/* private: */
	char *name;
	unsigned int users;
	uint64_t expires;
};

/* Reads the host's files.  @on_done is called whenever a search ends. */
int resolve_prepare(void (*on_done)(void), struct pb_error *err);
struct resolution *resolve_get(const char *name);
void resolve_put(struct resolution *resolution);

#endif /* PBOX_PROXY_RESOLVE_H */
