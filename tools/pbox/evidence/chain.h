/* SPDX-License-Identifier: GPL-2.0 */
/* Following the hash chain of events.jsonl, with one line in memory. */
#ifndef PBOX_EVIDENCE_CHAIN_H
#define PBOX_EVIDENCE_CHAIN_H

#include <jansson.h>
#include <stdint.h>

#include "error.h"
#include "evidence/format.h"

/*
 * Zeroed, it is at the start of a log.  If @heard is set, it gets each event that fits the chain,
 * while @len is the length of its line and @prev the hash; its failure is chain_add()'s.
 * Building an event costs many times what checking it does, so @wants may pick some by their type.
 */
struct chain {
	int64_t events;
	char prev[SHA256_HEX_SIZE];
	char *line;
	size_t len;
	bool lenient;		/* what follows a fault is ignored, as in the log of a crash */
	bool broken;		/* that has happened */
	bool (*wants)(const struct chain *chain, const char *type, size_t len);
	int (*heard)(struct chain *chain, json_t *event, struct pb_error *err);
};

/* Takes the log in pieces of any size.  A broken chain fails with EBADMSG. */
int chain_add(struct chain *chain, const char *data, size_t len, struct pb_error *err);
int chain_end(const struct chain *chain, struct pb_error *err);
void chain_release(struct chain *chain);

#endif /* PBOX_EVIDENCE_CHAIN_H */
