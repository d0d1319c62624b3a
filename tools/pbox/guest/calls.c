// SPDX-License-Identifier: GPL-2.0
/* A Harness's connections to its socket for tools, which the host serves. */
#include "guest/session.h"
#include "session/alloc.h"

#define WAITING_MAX	64

/* They wait for the host in the order in which it is told of them. */
static int waiting[WAITING_MAX];
static unsigned int first, count;

void guest_tell_caller(struct session *session, int fd)
{
	if (count == WAITING_MAX) {
		close(fd);
		return;
	}
	waiting[(first + count++) % WAITING_MAX] = fd;
	link_send(guest_of(session)->link, "caller", NULL);
}

int guest_attach_caller(struct guest *guest, const json_t *fields, json_t *reply,
			struct pb_error *err)
{
	if (!count)
		return pb_fail(err, ENOENT, "no caller waits");
	link_attach(guest->link, guest_stream(fields, "stream"), waiting[first], LINK_BOTH);
	first = (first + 1) % WAITING_MAX;
	count--;
	return 0;
}
