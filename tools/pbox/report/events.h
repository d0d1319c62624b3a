/* SPDX-License-Identifier: GPL-2.0 */
/* The sections that come from a session's events, gathered in one pass. */
#ifndef PBOX_REPORT_EVENTS_H
#define PBOX_REPORT_EVENTS_H

#include "report/sends.h"
#include "report/sealed.h"

/**
 * struct events - what a pass has found
 * @start: the time of the first event, in ns
 * @timeline: all that has no section of its own
 * @gap: rows of that which were left out since the last that was not
 * @stopped: the timeline has the stop
 * @changes: the final changes
 * @writes: first writes to shared folders of the host
 * @findings: probes and tampering
 * @sends: what wanted out
 * @added: how many changes there are of this kind
 * @modified: likewise
 * @deleted: likewise
 * @changes_listed: a "changes" event closed the list
 * @changes_complete: and called it complete
 * @lost: events that the module could not deliver, at least
 * @totals: the findings by kind, as the last "findings" event has them
 */
struct events {
	uint64_t start;
	struct table timeline;
	size_t gap;
	bool stopped;
	struct table changes, writes, findings;
	struct sends sends;
	size_t added, modified, deleted;
	bool changes_listed, changes_complete;
	double lost;
	struct html totals;
};

/* Each table gets @room.  @events starts zeroed, and needs releasing either way. */
int events_read(struct events *events, const struct sealed *sealed, size_t room,
		struct pb_error *err);
void events_release(struct events *events);

void events_put_timeline(struct html *html, const struct events *events);
void events_put_changes(struct html *html, const struct events *events);
void events_put_findings(struct html *html, const struct events *events);

#endif /* PBOX_REPORT_EVENTS_H */
