// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "replay/drive.h"
#include "replay/field.h"
#include "replay/player.h"
#include "replay/recopy.h"
#include "replay/setup.h"
#include "session/alloc.h"
#include "tool/calls.h"

/* So that no sum of times overflows, whatever a record says. */
#define GAP_MAX	(3650ULL * 86400 * NSEC_PER_SEC)

/**
 * struct driver - a replay under way
 * @session: the new one
 * @index: the record
 * @pace: how long to wait
 * @stuck: why it cannot go on
 * @players: the commands that run, and some that have ended
 * @open: how many of them have yet to end in the record
 * @recorded: the recorded time of the last thing that has happened again
 * @repeated: and the monotonic time at which it did
 * @astray: a Harness has called another tool than the record's, so the next is not waited for
 * @finished: the session was that of "pbox run", which stops as soon as its command has
 * @over: the rest of the record has nothing to repeat
 */
struct driver {
	struct session *session;
	const struct index *index;
	const struct pace *pace;
	struct pb_error *stuck;
	LIST_HEAD(, player) players;
	unsigned int open;
	uint64_t recorded, repeated;
	bool astray, finished, over;
};

#define for_each_player(it, driver) \
	for (struct player *(it) = LIST_FIRST(&(driver)->players); (it); (it) = LIST_NEXT(it, link))

static bool must_stop(const struct driver *driver)
{
	return driver->over || driver->session->reason || driver->session->loop->signals;
}

static void reach(struct driver *driver, uint64_t time)
{
	driver->recorded = MAX(driver->recorded, time);
	driver->repeated = now_monotonic();
}

static uint64_t gap_to(const struct driver *driver, uint64_t time)
{
	return time > driver->recorded ? MIN(time - driver->recorded, GAP_MAX) : 0;
}

/* Returns false once there is no more waiting to do. */
static bool wait_until(struct driver *driver, uint64_t deadline)
{
	uint64_t left = time_left(deadline);

	if (!left || must_stop(driver))
		return false;
	loop_wait(driver->session->loop, left);
	return true;
}

static void pause_until(struct driver *driver, uint64_t time)
{
	uint64_t gap = gap_to(driver, time), idle = MIN(gap, driver->pace->max_pause);

	while (wait_until(driver, driver->repeated + (driver->session->nr_execs ? gap : idle)))
		;
	reach(driver, time);
}

static uint64_t deadline_for(const struct driver *driver, uint64_t time)
{
	return driver->repeated + DRIVE_SLOWDOWN_MAX * gap_to(driver, time) +
	       MIN(driver->pace->patience, GAP_MAX);
}

/* The end of an input has no event of its own, only a time. */
static void end_inputs_before(struct driver *driver, uint64_t time)
{
	for (;;) {
		struct player *next = NULL;

		for_each_player(player, driver) {
			if (player->input_ends && player->input_ends <= time &&
			    (!next || player->input_ends < next->input_ends))
				next = player;
		}
		if (!next)
			return;
		if (next->caller.exec)
			pause_until(driver, next->input_ends);
		player_end_input(next);
	}
}

static void drop_ended(struct driver *driver)
{
	for (struct player *next = LIST_FIRST(&driver->players), *player; (player = next);) {
		next = LIST_NEXT(player, link);
		if (player->caller.exec)
			continue;
		LIST_REMOVE(player, link);
		player_free(player);
	}
}

static void give_up(struct driver *driver, const char *what, const json_t *event,
		    const struct pb_error *why)
{
	*driver->stuck = *why;
	pb_context(driver->stuck, "%s %" PRIu64 " could not begin", what, field_count(event, what));
	driver->over = true;
}

static int start_command(struct driver *driver, const json_t *event, struct pb_error *err)
{
	struct player *player;
	int ret;

	drop_ended(driver);
	ret = player_start(driver->session, driver->index, event, &player, err);
	LIST_INSERT_HEAD(&driver->players, player, link);
	driver->open++;
	/* A tier may prepare it later, and until then the next would get its number. */
	while (player->caller.exec && !player->caller.exec->number && wait_until(driver, FOREVER))
		;
	/* One that failed with its number is on the record, and the next may yet follow. */
	if (ret && driver->session->commands != player->number)
		give_up(driver, "command", event, err);
	else if (!ret && driver->session->commands < player->number && !must_stop(driver))
		give_up(driver, "command", event, &player->caller.outcome.error);
	return ret == -EBADMSG ? ret : 0;
}

/* One that is still being prepared has the number 0. */
static bool is_running(const struct session *session, uint64_t number)
{
	const struct exec *exec = LIST_FIRST(&session->execs);

	while (exec && exec->number != number)
		exec = LIST_NEXT(exec, link);
	return exec;
}

/* False once the commands that could make a call have all ended too soon. */
static bool may_call(const struct driver *driver)
{
	return !driver->open || driver->session->nr_execs;
}

/* Calls that came at once may come in another order, so one with other words is the last resort. */
static void await_call(struct driver *driver, const json_t *event)
{
	uint64_t time = field_time(event, "time"), deadline = deadline_for(driver, time);
	struct session *session = driver->session;
	char **argv = field_strings(event, "argv");
	unsigned int before = session->commands;
	struct pb_error why;
	bool admitted;

	do {
		admitted = calls_admit(session, argv) ||
			   (driver->astray && calls_admit(session, NULL));
	} while (!admitted && may_call(driver) && wait_until(driver, deadline));
	if (!admitted && !must_stop(driver))
		driver->astray = calls_admit(session, NULL);
	while (is_running(session, 0) && wait_until(driver, FOREVER))
		;
	strings_free(argv);
	reach(driver, time);
	pb_fail(&why, ESRCH, "the Harness did not call that tool again");
	if (session->commands == before && !must_stop(driver))
		give_up(driver, "command", event, &why);
}

/* When its caller heard of a command's end. */
static uint64_t told_at(const json_t *event)
{
	return field_time(event, "time") +
	       MIN(field_count(event, "jitter_usec"), JITTER_BOUND_USEC) * 1000;
}

/* A tool that was cut short is so again by what follows: its caller's end, or the session's. */
static void await_result(struct driver *driver, const json_t *event)
{
	uint64_t deadline = deadline_for(driver, told_at(event));

	if (field_is(event, "outcome", outcome_name(OUTCOME_UNAVAILABLE)))
		return;
	while (is_running(driver->session, field_count(event, "command")) &&
	       wait_until(driver, deadline))
		;
	reach(driver, told_at(event));
}

static void await_output(struct driver *driver, struct player *player, const json_t *event)
{
	uint64_t length = field_count(event, "offset") + field_count(event, "length");
	uint64_t time = field_time(event, "time"), deadline = deadline_for(driver, time);
	bool errors = field_is(event, "stream", "stderr");

	/* Nobody was reading that, so nothing was done in answer to it. */
	if (json_is_true(json_object_get(event, "background")))
		return;
	while (!player->astray && player->caller.exec &&
	       relay_passed(player->caller.exec->relays[errors]) < length)
		player->astray = !wait_until(driver, deadline);
	if (!player->astray)
		reach(driver, time);
}

static void await_start(struct driver *driver, struct player *player, uint64_t time)
{
	uint64_t deadline = deadline_for(driver, time);

	while (player->caller.exec && !player->caller.exec->started && wait_until(driver, deadline))
		;
}

static void end_command(struct driver *driver, struct player *player, const char *why)
{
	struct pb_error err;

	pb_fail(&err, ESHUTDOWN, "%s", why);
	caller_abort(&player->caller, &err);
	while (player->caller.exec)
		loop_wait(driver->session->loop, FOREVER);
}

static void await_exit(struct driver *driver, struct player *player, const json_t *event)
{
	uint64_t time = field_time(event, "time"), deadline = deadline_for(driver, time);

	driver->open -= !!driver->open;
	if (field_is(event, "outcome", outcome_name(OUTCOME_UNAVAILABLE))) {
		pause_until(driver, time);
		end_command(driver, player, "it was cut short here, as in the record");
		return;
	}
	while (player->caller.exec && wait_until(driver, deadline))
		;
	if (!must_stop(driver))
		end_command(driver, player, "it outlasted the record's by far, and was killed");
	reach(driver, told_at(event));
}

static void follow_command(struct driver *driver, struct player *player, const json_t *event,
			   const struct mark *mark)
{
	uint64_t time = field_time(event, "time"), number = field_count(event, "signal");
	struct winsize size = player_window(event);

	if (field_is(event, "type", "output")) {
		await_output(driver, player, event);
	} else if (field_is(event, "type", "exit")) {
		await_exit(driver, player, event);
	} else if (field_is(event, "type", "input") && !mark->has_blob) {
		pause_until(driver, time);
		player_feed(player, mark);
	} else if (field_is(event, "type", "signal") && number && number < NSIG) {
		await_start(driver, player, time);
		pause_until(driver, time);
		caller_interrupt(&player->caller, (int)number);
	} else if (field_is(event, "type", "resize")) {
		pause_until(driver, time);
		if (player->caller.exec)
			exec_resize(player->caller.exec, &size);
	}
}

static bool is_any_of(const json_t *event, const char *const *types)
{
	while (*types && !field_is(event, "type", *types))
		types++;
	return *types;
}

static int repeat(struct driver *driver, const json_t *event, const struct mark *mark,
		  struct pb_error *err)
{
	/* These are written once the sandbox's processes are gone. */
	static const char *const ends[] = { "change", "changes", "counters", "stop", NULL };
	static const char *const anchors[] = { "start", "sandbox", "copy_end", NULL };
	static const char *const acts[] = { "command", "copy", NULL };
	uint64_t time = field_time(event, "time");

	if (is_any_of(event, anchors)) {
		reach(driver, time);
		return 0;
	}
	if (field_is(event, "type", "jitter") &&
	    !jitter_set_key(&driver->session->jitter, field_text(event, "key_hex")))
		return field_malformed(event, "key_hex", err);
	end_inputs_before(driver, time);
	/* The Harness makes these calls again by itself. */
	if (field_is(event, "caller", "harness")) {
		if (field_is(event, "type", "command"))
			await_call(driver, event);
		else
			await_result(driver, event);
		return 0;
	}
	if (is_any_of(event, acts) || (is_any_of(event, ends) && !driver->finished))
		pause_until(driver, time);
	driver->over |= is_any_of(event, ends);
	if (must_stop(driver))
		return 0;
	if (field_is(event, "type", "command"))
		return start_command(driver, event, err);
	if (field_is(event, "type", "copy") && recopy(driver->session, driver->index, event, err))
		give_up(driver, "copy", event, err);
	for_each_player(player, driver) {
		if (player->number == field_count(event, "command"))
			follow_command(driver, player, event, mark);
	}
	return 0;
}

static int on_event(json_t *event, const struct mark *mark, void *arg, struct pb_error *err)
{
	struct driver *driver = arg;
	int ret = must_stop(driver) ? 0 : repeat(driver, event, mark, err);

	/* No number is spoken for any more, so a call that the record lacks can run and differ. */
	if (driver->session->commands >= driver->index->commands.count)
		calls_release(driver->session);
	return ret;
}

static int hold_calls(struct session *session, const struct index *index, struct pb_error *err)
{
	__cleanup(config_free) struct config config = {};
	__autojson json_t *recorded = NULL;

	if (transcript_settings(index->transcript, &recorded, err) ||
	    setup_take_calls(&config, recorded, err))
		return -err->code;
	calls_hold(session, &config.exec);
	return 0;
}

int drive(struct session *session, const struct index *index, const struct pace *pace,
	  struct pb_error *stuck, struct pb_error *err)
{
	struct driver driver = { .session = session, .index = index, .pace = pace, .stuck = stuck };
	__autojson json_t *stop = NULL;
	int ret = transcript_load(index->transcript, &index->stop, &stop, err);

	driver.finished = field_is(stop, "reason", "finished");
	driver.repeated = now_monotonic();
	ret = ret ?: hold_calls(session, index, err) ?:
	      transcript_scan(index->transcript, on_event, &driver, err);
	for_each_player(player, &driver)
		end_command(&driver, player, "the replay ended");
	drop_ended(&driver);
	return ret;
}
