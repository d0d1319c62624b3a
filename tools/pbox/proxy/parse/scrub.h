/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Overwrites known values in a stream with stand-ins of the same length.  A value is found plain,
 * in hex, and in base64 of either alphabet at any alignment; and in each of these with any of its
 * characters escaped as URLs, JSON or HTML do.
 */
#ifndef PBOX_PARSE_SCRUB_H
#define PBOX_PARSE_SCRUB_H

#include <stdint.h>

#include "fields.h"

#define SCRUB_VALUE_MIN	8
#define SCRUB_VALUE_MAX	4096
/* The longest value in hex, with each digit as a six-byte escape. */
#define SCRUB_HELD_MAX	(12 * SCRUB_VALUE_MAX)

struct scrub_set;
struct scrubber;

struct scrub_set *scrub_set_new(void);
void scrub_set_free(struct scrub_set *set);
/* Both have @len bytes, within the limits above, and no control.  The set may be in use. */
void scrub_set_add(struct scrub_set *set, const char *value, const char *stand_in, size_t len);
/* Not in hex or base64, and only for scrubbers whose groups have a bit of @group. */
void scrub_set_add_part(struct scrub_set *set, const char *value, const char *stand_in, size_t len,
			uint64_t group);

/* For one stream at a time; @set must outlive it.  secret.h and redact.h call this. */
struct scrubber *scrubber_new(const struct scrub_set *set, uint64_t groups);
void scrubber_free(struct scrubber *scrubber);

/*
 * Takes the next piece, and returns what may be passed on: bytes of @data or of the scrubber,
 * valid until its next call.  There may be up to SCRUB_HELD_MAX more than @len.  It holds back
 * the last word alone, so nothing of a piece that ends a line.  A space, quote, bracket, comma or
 * byte above ASCII ends a word too, unless some value has one.
 */
struct span scrub(struct scrubber *scrubber, const void *data, size_t len);
/* Ends the stream, or a WebSocket message: returns the rest, and is ready for another. */
struct span scrub_end(struct scrubber *scrubber);
size_t scrub_held(const struct scrubber *scrubber);

/* In place, and at any time: these leave the stream alone.  Fields have their names done too. */
void scrub_whole(const struct scrubber *scrubber, void *data, size_t len);
void scrub_fields(const struct scrubber *scrubber, struct http_fields *fields);

#endif /* PBOX_PARSE_SCRUB_H */
