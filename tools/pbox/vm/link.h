/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one channel between a Supervisor and its guest.  It carries messages, and streams of
 * bytes between a descriptor at each end, all in order.  Neither end trusts the other: what is
 * out of place or over a limit breaks the link.
 */
#ifndef PBOX_VM_LINK_H
#define PBOX_VM_LINK_H

#include <event2/event.h>
#include <jansson.h>
#include <stdint.h>

#include "error.h"

/* A message from the guest, and one to it. */
#define LINK_MESSAGE_MAX	(512 << 10)
#define LINK_ORDER_MAX		(16 << 20)
#define LINK_STREAMS_MAX	4096
/* So much of a stream may be on its way; and beyond that, after link_flush_source(). */
#define LINK_WINDOW		(128 << 10)
#define LINK_SLACK		(2 << 20)
/* All that an end keeps for descriptors that are full, and for a peer that does not read. */
#define LINK_QUEUED_MAX		(256 << 20)

#define LINK_READS	1	/* what the descriptor gives is sent */
#define LINK_WRITES	2	/* what comes is written to it */
#define LINK_BOTH	(LINK_READS | LINK_WRITES)	/* a socket; each way ends by itself */

struct link;

/**
 * struct link_ops - what an end does, from the loop.  Neither call may free the link.
 * @message: gets an object, which it does not consume; a failure breaks the link
 * @broken: hears once that nothing more will pass, when every stream has been closed
 * @message_max: the largest that it takes
 */
struct link_ops {
	int (*message)(void *arg, const char *kind, json_t *fields, struct pb_error *err);
	void (*broken)(void *arg, const struct pb_error *why);
	size_t message_max;
};

/* Takes @fd, a stream. */
struct link *link_new(struct event_base *base, int fd, const struct link_ops *ops, void *arg);
/* Takes NULL. */
void link_free(struct link *link);
/* Nothing more passes, and the owner will hear @why. */
void link_break(struct link *link, const struct pb_error *why);
/* Consumes the object @fields, or takes NULL.  It adds "kind". */
void link_send(struct link *link, const char *kind, json_t *fields);
/* Blocks until no more than @backlog bytes are unsent.  For the guest alone. */
void link_push(struct link *link, size_t backlog);

/*
 * The host opens each stream, and names it in a message before it goes back to the loop.  The
 * guest attaches its end while it handles that message.  Both take @fd and make it non-blocking.
 * A stream closes its descriptor and frees itself once it is over.  This returns its number.
 */
int link_open(struct link *link, int fd, unsigned int ways, struct pb_error *err);
/* With an @fd of -1, it resets the stream. */
void link_attach(struct link *link, int stream, int fd, unsigned int ways);
/* Ends it at both ends, at once.  The rest pass over a stream that is no longer there. */
void link_reset(struct link *link, int stream);
/* Sends what its descriptor has now, even beyond the window: once, for a stream. */
void link_flush_source(struct link *link, int stream);
/* Writes as much as its descriptor takes now, and returns how many bytes are left. */
size_t link_flush_sink(struct link *link, int stream);
bool link_has_stream(const struct link *link, int stream);

#endif /* PBOX_VM_LINK_H */
