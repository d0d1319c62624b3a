/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Following a long log on several cores.  Each byte of it is hashed twice, for the manifest and for
 * the chain, and parsed besides, which on one core takes nearly three times as long as one hash.
 */
#ifndef PBOX_EVIDENCE_LOOKAHEAD_H
#define PBOX_EVIDENCE_LOOKAHEAD_H

#include "evidence/chain.h"

#define LOOKAHEAD_PIECE_SIZE	(128 << 10)
/* On some processors the kernel copies far more slowly to a buffer that is just off a page. */
#define LOOKAHEAD_ALIGNMENT	4096

struct lookahead;

/* NULL if there is one core, or no memory or thread to be had; chain_add() does the same job. */
struct lookahead *lookahead_start(struct chain *chain);
/* Takes NULL. */
void lookahead_stop(struct lookahead **ahead);

/* Where to put the next piece.  It may be read, but not changed, until the next call of this. */
char *lookahead_buffer(struct lookahead *ahead);
/* As chain_add(), which is called on this thread; but the failure may be an earlier piece's. */
int lookahead_add(struct lookahead *ahead, size_t len, struct pb_error *err);
/* Brings the chain up to the last piece. */
int lookahead_drain(struct lookahead *ahead, struct pb_error *err);

#endif /* PBOX_EVIDENCE_LOOKAHEAD_H */
