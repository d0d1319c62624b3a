/* SPDX-License-Identifier: GPL-2.0 */
/* A command's stdin: the caller's, read without blocking and recorded as it passes. */
#ifndef PBOX_FEED_H
#define PBOX_FEED_H

#include "session/tape.h"

struct feed;

/* @from stays the caller's.  If it is a terminal, it is read only while @owner may read it. */
int feed_new(struct session *session, unsigned int command, int from, pid_t owner,
	     struct feed **feed, struct pb_error *err);
/* @failed hears the errno of a read that lost bytes.  The command then gets no end of input. */
void feed_on_failure(struct feed *feed, void (*failed)(void *arg, int code), void *arg);
/* Takes @fd, which must not block: the master of @slave or, if that is -1, a pipe. */
void feed_connect(struct feed *feed, int fd, int slave);
void feed_start(struct feed *feed);
/* For the command's "exit" event: when its input ended, or that it did not.  Takes NULL. */
json_t *feed_describe(const struct feed *feed);
/* Completes the record.  Takes NULL. */
void feed_free(struct feed *feed);

#endif /* PBOX_FEED_H */
