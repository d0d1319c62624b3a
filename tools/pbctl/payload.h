/* SPDX-License-Identifier: GPL-2.0 */
/* A hold's payload, seen through a window, since a request's may be a gigabyte. */
#ifndef PBCTL_PAYLOAD_H
#define PBCTL_PAYLOAD_H

#include "pbctl.h"

/* Any send's payload fits the window, and so is read whole before a byte of it is shown. */
struct payload {
	struct pb_client *client;
	struct pb_error *err;
	struct pb_hold hold;
	size_t start, end;	/* what @window has of it */
	uint8_t window[PBOX_PAYLOAD_MAX];
};

/* How much of a payload to print. */
enum extent {
	EXTENT_SCREEN,
	EXTENT_WINDOW,
	EXTENT_ALL,
};

/* Gets the hold @id and the start of its payload.  The caller frees it, even after a failure. */
int payload_open(struct payload **payload, struct pb_client *client, uint64_t id,
		 struct pb_error *err);
/*
 * Gives @fn each piece until it returns false, and returns 1 if it never did, 0, or a negative
 * errno.  No piece ends within a character, or between a return and its newline.
 */
int payload_each(struct payload *payload, bool (*fn)(const void *piece, size_t len));
int payload_print(struct payload *payload, FILE *out, enum extent extent);

#endif /* PBCTL_PAYLOAD_H */
