/* SPDX-License-Identifier: GPL-2.0 */
/* Values from the evidence, of whatever type they turn out to have.  Any may be NULL. */
#ifndef PBOX_REPORT_VALUE_H
#define PBOX_REPORT_VALUE_H

#include <jansson.h>
#include <stdint.h>

#include "report/html.h"

#define VALUE_NAME_MAX	256	/* bytes shown of a name or a path */
#define VALUE_TEXT_MAX	1024	/* of a command, a note or a payload */
#define AMOUNT_SIZE	32

/* In the evidence's own units: microseconds, microjoules and so on. */
enum unit {
	UNIT_COUNT,
	UNIT_BYTES,
	UNIT_TIME,
	UNIT_ENERGY,
	UNIT_POWER,
	UNIT_MILLI,
};

/* A number from 0 to 2^53 - 1, or -1 if @value is anything else. */
double amount_of(const json_t *value);
/* To three digits, with its unit.  Returns @buf. */
const char *amount_text(double amount, enum unit unit, char buf[AMOUNT_SIZE]);
/* The reason of {"unavailable": REASON}, or NULL. */
const char *unavailable_reason(const json_t *value);
/* A member of @object, or @object itself if that is unavailable as a whole. */
const json_t *member_of(const json_t *object, const char *name);

/* A number with its unit, or why there is none. */
void put_figure(struct html *html, const json_t *value, enum unit unit);
/* Where there is no room for the reason, it is a tooltip. */
void put_figure_briefly(struct html *html, const json_t *value, enum unit unit);
/* A member as it was recorded, by its exact bytes; nothing if it is absent. */
void put_field(struct html *html, const json_t *object, const char *name, size_t max);
/* A stream's or a body's @name as a block, or the hash in @blob. */
void put_content(struct html *html, const json_t *event, const char *name, const char *blob);
/* What a sandbox or a Harness made up: no name in it is given a meaning. */
void put_data(struct html *html, const json_t *value);
/* The members of @object in a line, but for the words of @skip, which has spaces between them. */
void put_members(struct html *html, const json_t *object, const char *skip);
/* The same as a list of terms, of about @max bytes at most. */
void put_terms(struct html *html, const json_t *object, const char *skip, size_t max);

/* An outcome or a verdict, with a sign for those that it knows. */
void put_outcome(struct html *html, const json_t *object, const char *name);
void put_date(struct html *html, int64_t seconds);
/* Two cells: the number of @event, and its time since @start. */
#define MOMENT_HEADS	"#Event|#Seconds"
void put_moment(struct html *html, const json_t *event, uint64_t start);
/* One item of <ul class="tiles">.  @tone applies unless the figure is 0, and may be "". */
void put_tile(struct html *html, const char *label, const json_t *value, enum unit unit,
	      const char *tone);
void put_count_tile(struct html *html, const char *label, size_t count, const char *tone);

bool word_in(const char *word, const char *words);

#endif /* PBOX_REPORT_VALUE_H */
