/* SPDX-License-Identifier: GPL-2.0 */
/* A test as the owner of a sandbox, making the requests that a proxy would bring it. */
#ifndef SELFTESTS_REQUEST_H
#define SELFTESTS_REQUEST_H

#include "box.h"

#define REQUEST_PORT	443

/* Between box_prepare() and box_register(). */
void request_prepare(struct box *box);
/* A POST to REQUEST_PORT with no payload yet.  One of @host and @addr may be NULL. */
struct pb_request request_to(const char *host, const char *addr);
/* A descriptor of a new file with these bytes. */
int request_file(const void *data, size_t size);
/* Asks with these bytes as the payload, and returns the id of the hold, or 0. */
uint64_t request_hold(struct box *box, struct pb_request request, const void *data, size_t size);

#endif /* SELFTESTS_REQUEST_H */
