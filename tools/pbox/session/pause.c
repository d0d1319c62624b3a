// SPDX-License-Identifier: GPL-2.0
/*
 * The module stops the tasks together with their clock.  The cgroup's freezer would not do: it
 * wakes every sleeper, so that epoll_wait() fails with EINTR and a long write() comes up short.
 */
#include "session/alloc.h"
#include "session/exec.h"
#include "session/pause.h"

/* The event of a verdict can be lost, and the pause must end all the same. */
#define RECOUNT_INTERVAL	NSEC_PER_SEC

static void note(struct pause *pause)
{
	uint64_t usec = (now_monotonic() - pause->since) / 1000;

	if (pause->paused)
		session_note(pause->session, "pause", must(json_object()));
	else
		session_note(pause->session, "resume",
			     json_pack("{sI}", "length_usec", (json_int_t)usec));
}

static void change(struct pause *pause, bool paused)
{
	struct session *session = pause->session;
	uint64_t now = now_monotonic();
	struct pb_error err;

	if (paused == pause->paused)
		return;
	if (pause->ask) {
		pause->ask(pause, paused);
	} else if (pb_sandbox_pause(pause->client, session->config->name, paused, NULL, &err)) {
		session_fail(session, &err);
		return;
	}
	pause->paused = paused;
	if (paused)
		pause->since = now;
	for (struct exec *exec = LIST_FIRST(&session->execs); exec; exec = LIST_NEXT(exec, link))
		exec_set_paused(exec, paused);
	note(pause);
	if (pause->changed)
		pause->changed(pause, paused);
}

static void recount(struct pause *pause)
{
	struct pb_status status;
	struct pb_error err;

	if (pb_sandbox_get(pause->client, pause->session->config->name, &status, &err))
		session_fail(pause->session, &err);
	else if (!status.counters[PBOX_COUNTER_HOLDS_WAITING])
		pause->waiting = 0;
}

/* A command that its caller has signalled needs to run, if it is to end in its own way. */
static bool is_wanted(const struct pause *pause)
{
	const struct exec *exec = LIST_FIRST(&pause->session->execs);

	while (exec && (!exec->interrupted || exec->ended))
		exec = LIST_NEXT(exec, link);
	return pause->waiting && !exec;
}

static void review(evutil_socket_t fd, short what, void *arg)
{
	struct pause *pause = arg;

	/* First: arming it would undo a call of pause_count() from within a request. */
	if (pause->waiting)
		timer_start(pause->review, RECOUNT_INTERVAL);
	if (what & EV_TIMEOUT && pause->waiting)
		recount(pause);
	change(pause, is_wanted(pause));
}

void pause_init(struct pause *pause, struct session *session, struct pb_client *client)
{
	/* With no time-out, no hold ever waits. */
	if (!session->config->pause_on_hold || !session->config->hold_timeout)
		return;
	pause->session = session;
	pause->client = client;
	pause->review = must(evtimer_new(session->loop->base, review, pause));
	session->pause = pause;
}

void pause_review(struct pause *pause)
{
	if (pause && pause->review)
		event_active(pause->review, 0, 0);
}

void pause_count(struct pause *pause, int delta)
{
	if (!pause->review)
		return;
	if (delta > 0 || pause->waiting)
		pause->waiting += delta;
	pause_review(pause);
}

void pause_finish(struct pause *pause)
{
	event_drop(&pause->review);
	change(pause, false);
	if (pause->session)
		pause->session->pause = NULL;
	*pause = (struct pause){};
}
