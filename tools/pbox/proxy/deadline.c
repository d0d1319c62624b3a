// SPDX-License-Identifier: GPL-2.0
#include <sys/param.h>

#include "proxy/deadline.h"
#include "proxy/proxy.h"

/* How often a deadline that is near looks whether a pause has ended. */
#define PAUSED_POLL	(100 * MILLISECOND)

static struct {
	bool paused;
	int64_t paused_at, paused_date, lost, offset;
} lived;

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * (int64_t)SECOND + now.tv_nsec / 1000;
}

uint64_t lived_time(void)
{
	return (lived.paused ? lived.paused_at : read_clock(CLOCK_MONOTONIC)) - lived.lost;
}

time_t lived_date(void)
{
	int64_t date = lived.paused ? lived.paused_date : read_clock(CLOCK_REALTIME) + lived.offset;

	return MAX(date, 0) / (int64_t)SECOND;
}

void lived_set_offset(int64_t offset_ms)
{
	lived.offset = offset_ms * (int64_t)MILLISECOND;
}

void lived_set_paused(bool paused)
{
	if (paused == lived.paused)
		return;
	lived.paused = paused;
	if (paused) {
		lived.paused_at = read_clock(CLOCK_MONOTONIC);
		lived.paused_date = read_clock(CLOCK_REALTIME) + lived.offset;
	} else {
		lived.lost += read_clock(CLOCK_MONOTONIC) - lived.paused_at;
	}
}

static void arm(struct deadline *deadline, uint64_t left)
{
	if (lived.paused)
		left = MAX(left, PAUSED_POLL);
	evtimer_add(deadline->timer, (&(struct timeval){ left / SECOND, left % SECOND }));
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct deadline *deadline = arg;
	uint64_t now = lived_time();

	if (now >= deadline->at)
		wake_now(deadline->wake);
	else
		arm(deadline, deadline->at - now);
}

void deadline_set(struct deadline *deadline, uint64_t from_now)
{
	if (!deadline->timer)
		deadline->timer = must(evtimer_new(proxy.base, on_timer, deadline));
	deadline->at = lived_time() + from_now;
	deadline->set = true;
	arm(deadline, from_now);
}

void deadline_clear(struct deadline *deadline)
{
	if (deadline->set)
		evtimer_del(deadline->timer);
	deadline->set = false;
}

bool deadline_passed(const struct deadline *deadline)
{
	return deadline->set && lived_time() >= deadline->at;
}

void deadline_release(struct deadline *deadline)
{
	if (deadline->timer)
		event_free(deadline->timer);
	deadline->timer = NULL;
	deadline->set = false;
}
