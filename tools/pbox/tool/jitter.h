/* SPDX-License-Identifier: GPL-2.0 */
/* How long a tool's caller is kept from its result.  Documentation/calls.rst has the rule. */
#ifndef PBOX_TOOL_JITTER_H
#define PBOX_TOOL_JITTER_H

#include <stdint.h>

#include "error.h"

#define JITTER_BOUND_USEC	100000
#define JITTER_KEY_SIZE		32

struct session;

/**
 * struct jitter - part of a session
 * @key: In hex, or empty.  It is not the seed, which a user may choose badly, and a guest has.
 * @recorded: the evidence has it
 */
struct jitter {
	char key[2 * JITTER_KEY_SIZE + 1];
	bool recorded;
};

/* Draws the key, unless there is one, and records it once. */
int jitter_open(struct session *session, struct pb_error *err);
/* For a replay, before that.  False if @key is none. */
bool jitter_set_key(struct jitter *jitter, const char *key);
/* From 1 to JITTER_BOUND_USEC. */
unsigned int jitter_usec(const struct jitter *jitter, unsigned int command);

#endif /* PBOX_TOOL_JITTER_H */
