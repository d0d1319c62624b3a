/* SPDX-License-Identifier: GPL-2.0 */
/* Token counts from the answers of OpenAI- and Anthropic-style APIs, in fixed memory. */
#ifndef PBOX_PARSE_USAGE_H
#define PBOX_PARSE_USAGE_H

#include <jansson.h>

struct usage;

/*
 * For an answer with this Content-Type, or NULL if it is neither JSON nor server-sent events.
 * All the other functions take NULL, and then do nothing.
 */
struct usage *usage_new(const char *content_type);
void usage_free(struct usage *usage);

/* The next piece of the decompressed body. */
void usage_feed(struct usage *usage, const void *data, size_t len);
/* For a WebSocket, as "application/json": a message has ended, and later counts add to its. */
void usage_next(struct usage *usage);

/*
 * The counts so far as a new object, or NULL if there are none.  It has "input", which includes
 * what was cached, and "output", which includes reasoning.  Where the answer gives them, it also
 * has "cached" (read from the cache), "cache_write" and "reasoning".
 */
json_t *usage_tokens(const struct usage *usage);

#endif /* PBOX_PARSE_USAGE_H */
