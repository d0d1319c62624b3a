/* SPDX-License-Identifier: GPL-2.0 */
/* A live copy of the queue, for watch and review. */
#ifndef PBCTL_FEED_H
#define PBCTL_FEED_H

#include <poll.h>

#include "pbctl.h"

struct feed_entry {
	uint64_t id;
	bool stale;		/* a dump has yet to confirm it */
	bool offered;		/* review has shown it */
};

/**
 * struct feed - the holds of the sandbox that a command names, or of every one
 * @call: the command; its client makes the requests
 * @report: Told once of each hold, with no @end, and once of its end.  May be NULL.
 * @err: where failures go
 * @listener: gets the events, which therefore wait in order while a dump is read
 * @entries: the holds that wait, oldest first
 * @count: how many
 * @lost: events were lost since the last dump
 * @ended: the sandbox is gone
 */
struct feed {
	struct call *call;
	void (*report)(const struct call *call, const struct pb_hold *hold,
		       const struct pb_event *end);
	struct pb_error *err;
	struct pb_client *listener;
	struct feed_entry *entries;
	size_t count;
	bool lost, ended;
};

/* The caller has set the first three fields and zeroed the rest. */
int feed_open(struct feed *feed);
void feed_close(struct feed *feed);
/* Waits up to a second for events, which it takes in, or for @other, whose revents it sets. */
int feed_wait(struct feed *feed, struct pollfd *other);
/* The entry lasts until the next feed_wait(). */
struct feed_entry *feed_find(const struct feed *feed, uint64_t id);

#endif /* PBCTL_FEED_H */
