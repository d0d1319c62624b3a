/* SPDX-License-Identifier: GPL-2.0 */
/* Time as the sandbox lives it: it stands still during a pause. */
#ifndef PBOX_PROXY_DEADLINE_H
#define PBOX_PROXY_DEADLINE_H

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MILLISECOND	1000ULL
#define SECOND		(1000 * MILLISECOND)

/* In microseconds, from no particular start. */
uint64_t lived_time(void);
/* The sandbox's wall clock. */
time_t lived_date(void);
void lived_set_offset(int64_t offset_ms);
void lived_set_paused(bool paused);

/* It starts zeroed but for @wake, which is woken when it passes. */
struct deadline {
	struct event *wake, *timer;
	uint64_t at;
	bool set;
};

void deadline_set(struct deadline *deadline, uint64_t from_now);
void deadline_clear(struct deadline *deadline);
bool deadline_passed(const struct deadline *deadline);
void deadline_release(struct deadline *deadline);

#endif /* PBOX_PROXY_DEADLINE_H */
