/* SPDX-License-Identifier: GPL-2.0 */
/* --pause-on-hold: the sandbox stands still for as long as any of its holds waits. */
#ifndef PBOX_PAUSE_H
#define PBOX_PAUSE_H

#include "client.h"
#include "session/session.h"

/**
 * struct pause - part of a container
 * @changed: if set, is called from the loop once the sandbox has stopped or gone on
 * @ask: if set, has the sandbox stopped or let go, in the place of @client
 * @paused: it stands still
 * @session: whose it is
 * @client: owns the sandbox
 * @review: brings the sandbox into line with @waiting; NULL if it is never to be paused
 * @waiting: holds that have no verdict
 * @since: when it stopped, in monotonic time
 */
struct pause {
	void (*changed)(struct pause *pause, bool paused);
	void (*ask)(struct pause *pause, bool paused);
	bool paused;
	struct session *session;
	struct pb_client *client;
	struct event *review;
	unsigned int waiting;
	uint64_t since;
};

/* For a zeroed @pause, of which it keeps @changed and @ask. */
void pause_init(struct pause *pause, struct session *session, struct pb_client *client);
/* 1 for each new hold, and -1 for each that is settled.  It may be called from a pb_event_fn. */
void pause_count(struct pause *pause, int delta);
/* When a command has been signalled, or has ended since.  Takes NULL. */
void pause_review(struct pause *pause);
/* Lets the sandbox go on for good.  Call it before deleting that, and as often as is handy. */
void pause_finish(struct pause *pause);

#endif /* PBOX_PAUSE_H */
