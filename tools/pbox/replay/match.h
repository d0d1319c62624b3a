/* SPDX-License-Identifier: GPL-2.0 */
/* Knowing a request again among the exchanges of a record.  Each is given out once. */
#ifndef PBOX_REPLAY_MATCH_H
#define PBOX_REPLAY_MATCH_H

#include "replay/index.h"

enum likeness {
	LIKE_KEY,	/* the proxy's hash of it */
	LIKE_URL,	/* its method and URL */
	LIKE_ANY,
	LIKE_COUNT
};

/**
 * struct matcher - the exchanges, in lists of those that are alike
 * @index: has them
 * @heads: for each likeness, the first of each list that may be untaken, as a place from 1
 * @links: for each exchange, the next of its lists or 0, and whether it has been given out
 */
struct matcher {
	const struct index *index;
	json_t *heads[LIKE_COUNT];
	struct match_link {
		uint32_t next[LIKE_COUNT];
		bool taken;
	} *links;
};

/* Takes a zeroed @matcher, which needs matcher_free() whatever the result. */
int matcher_init(struct matcher *matcher, const struct index *index, struct pb_error *err);
void matcher_free(struct matcher *matcher);
/* The first one left that is like the "request" event @request; or NULL. */
const struct strand *matcher_take(struct matcher *matcher, const json_t *request,
				  enum likeness likeness);

#endif /* PBOX_REPLAY_MATCH_H */
