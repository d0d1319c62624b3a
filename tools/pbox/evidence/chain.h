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
 * Building an event costs many times what checking it does, so @wanted may list the types that
 * @heard is to get, and then NULL.  On the way it may be replaced by a part of itself.
 */
struct chain {
	int64_t events;
	char prev[SHA256_HEX_SIZE];
	char *line;
	size_t len;
	bool lenient;		/* what follows a fault is ignored, as in the log of a crash */
	bool broken;		/* that has happened */
	const char *const *wanted;
	int (*heard)(struct chain *chain, json_t *event, struct pb_error *err);
};

/* Takes the log in pieces of any size.  A broken chain fails with EBADMSG. */
int chain_add(struct chain *chain, const char *data, size_t len, struct pb_error *err);
int chain_end(const struct chain *chain, struct pb_error *err);
void chain_release(struct chain *chain);

/**
 * struct chain_piece - a piece of a log that is looked at before the chain has reached it
 * @data: the piece
 * @len: its length
 * @wanted: the chain's
 * @from: where its first whole line starts
 * @to: where the lines end that follow one from another, and that nobody wants
 * @events: how many those are
 * @first_seq: of the first of them
 * @first_prev: likewise
 * @last: the hash of the last of them
 */
struct chain_piece {
	const char *data;
	size_t len;
	const char *const *wanted;

	const char *from, *to;
	int64_t events, first_seq;
	const char *first_prev;
	char last[SHA256_HEX_SIZE];
};

/* Fills the second group of fields, which start zeroed.  Any thread may call it. */
void chain_preview(struct chain_piece *piece);
/* As chain_add(), but it steps over the lines that the preview has passed. */
int chain_add_previewed(struct chain *chain, const struct chain_piece *piece, struct pb_error *err);

#endif /* PBOX_EVIDENCE_CHAIN_H */
