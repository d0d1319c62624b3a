/* SPDX-License-Identifier: GPL-2.0 */
/* What ARL-S asks of a session that is to support a level. */
#ifndef PBOX_EVIDENCE_GATES_H
#define PBOX_EVIDENCE_GATES_H

#include "evidence/evidence.h"

#define ARL_MAX_LEVEL	9
#define MAX_GATES	(8 + GUARANTEE_COUNT)

struct failed_gates {
	unsigned int count;
	struct failed_gate {
		char name[32];
		char reason[384];	/* may quote the evidence: escape it */
	} gate[MAX_GATES];
};

/* The lowest tier that supports @level, which is at most ARL_MAX_LEVEL. */
unsigned int gates_tier_for(unsigned int level);
/* Whether a session of @tier fails a gate unless that guarantee held. */
bool gates_need(enum guarantee which, unsigned int tier);

/* With @level 0, only what disqualifies a session at every level. */
void gates_check(const struct evidence_session *session, enum key_kind key_kind,
		 unsigned int level, struct failed_gates *failed);

#endif /* PBOX_EVIDENCE_GATES_H */
