/* SPDX-License-Identifier: GPL-2.0 */
/* How a replay differs from the record that it ran again. */
#ifndef PBOX_REPLAY_COMPARE_H
#define PBOX_REPLAY_COMPARE_H

#include "replay/index.h"

#define DIFFERENCES_KEPT	10

enum side { RECORDED, REPLAYED, SIDES };

/**
 * struct comparison - two records
 * @of: each side's
 * @count: how many differences there are
 * @first: the earliest in the recorded session, as Documentation/replay.rst has them
 * @places: where in its log each of those is
 * @unchecked: changed files for which a side has no hash
 * @changes_compared: the record has all its final changes
 */
struct comparison {
	const struct index *of[SIDES];
	uint64_t count;
	json_t *first;
	uint64_t places[DIFFERENCES_KEPT];
	uint64_t unchecked;
	bool changes_compared;
};

/* Takes a @comparison with only @of set.  It needs comparison_free() whatever the result. */
int compare(struct comparison *comparison, struct pb_error *err);
void comparison_free(struct comparison *comparison);

/* For the files that do the comparing. */

/* What is being compared: a @kind of thing, a description, and a place in the recorded log. */
struct subject {
	const char *kind;
	const char *where;
	uint64_t place;
};

/* Each side is @form filled from its event, as by show_string(); or absent if that is NULL. */
bool compare_fields(struct comparison *comparison, const struct subject *subject,
		    const char *form, const json_t *recorded, const json_t *replayed);
/*
 * Of the bodies of two series of events.  With @exact, the place is that of the event that differs,
 * if there is one.  Returns 1 for a difference.
 */
int compare_bytes(struct comparison *comparison, const struct subject *subject,
		  const struct marks *recorded, const struct marks *replayed, bool exact,
		  struct pb_error *err);

int compare_requests(struct comparison *comparison, struct pb_error *err);
int compare_copies(struct comparison *comparison, struct pb_error *err);
int compare_changes(struct comparison *comparison, struct pb_error *err);

static inline int load_side(const struct comparison *comparison, enum side side,
			    const struct mark *mark, json_t **event, struct pb_error *err)
{
	return transcript_load(comparison->of[side]->transcript, mark, event, err);
}

#endif /* PBOX_REPLAY_COMPARE_H */
