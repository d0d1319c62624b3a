/* SPDX-License-Identifier: GPL-2.0 */
/* A record's answers, in the place of the network. */
#ifndef PBOX_REPLAY_ANSWERS_H
#define PBOX_REPLAY_ANSWERS_H

#include "replay/match.h"
#include "session/config.h"

#define ANSWER_SIZE_MAX	(16ULL << 30)

/**
 * struct recorded_answers - what stands behind config->answers
 * @answers: that
 * @matcher: finds the exchanges
 * @folder: where each answer is put together, in a file with no name; set before the first
 */
struct recorded_answers {
	struct answers answers;
	struct matcher matcher;
	const char *folder;
};

/* Takes a zeroed @recorded, which needs answers_free() whatever the result. */
int answers_init(struct recorded_answers *recorded, const struct index *index,
		 struct pb_error *err);
void answers_free(struct recorded_answers *recorded);

#endif /* PBOX_REPLAY_ANSWERS_H */
