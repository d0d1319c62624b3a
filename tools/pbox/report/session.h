/* SPDX-License-Identifier: GPL-2.0 */
/* All that a page tells of one session. */
#ifndef PBOX_REPORT_SESSION_H
#define PBOX_REPORT_SESSION_H

#include "evidence/attestation.h"
#include "report/html.h"
#include "report/sealed.h"

#define SESSION_ROOM	4000	/* rows of each table, on a page of its own */
#define TASKS_ROOM	10000
#define TERMS_BYTES	(64 << 10)

/**
 * struct view - an authentic folder, and how to show it
 * @html: the page
 * @sealed: its files
 * @attested: its session.json, with its guarantees
 * @retained_until: the end of its retention, or 0
 * @room: for each table
 * @nested: it is one session of a bundle's page
 */
struct view {
	struct html *html;
	const struct sealed *sealed;
	const struct attested *attested;
	int64_t retained_until;
	size_t room;
	bool nested;
};

int view_put_session(const struct view *view, struct pb_error *err);

/* A bundle has these too. */
void view_heading(const struct view *view, const char *id, const char *title);
int view_put_identity(const struct view *view, struct pb_error *err);
void view_put_guarantees(const struct view *view);
/* Warns if @energy is "shared". */
void view_put_sharing(const struct view *view, const json_t *energy);

#endif /* PBOX_REPORT_SESSION_H */
