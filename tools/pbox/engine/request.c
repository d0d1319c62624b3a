// SPDX-License-Identifier: GPL-2.0
/* The request "engine" tells of the "verb" that is about to be passed on, with kill's "signal". */
#include <string.h>

#include "engine/engine.h"
#include "engine/ward.h"

/* An image may name any signal as the one that stops it, but most others only reload it. */
#define STOP_WINDOW	(10 * NSEC_PER_SEC)

static void hear_kill(struct session *session, json_int_t number)
{
	struct engine *engine = session->engine;

	if (engine->over || number == SIGTERM || number == SIGINT || number == SIGQUIT ||
	    number == SIGKILL)
		engine->signalled = true;
	engine->stop_window = now_monotonic() + STOP_WINDOW;
	if (engine->over)
		session_wind_up(session, "stopped");
	else if (!session->reason)
		session_note(session, "signal", json_pack("{si,sI}", "command", 1, "signal", number));
	if (engine->first)
		ward_review(engine->first);
}

static int hear(struct session *session, const char *verb, struct pb_error *err)
{
	struct engine *engine = session->engine;
	struct exec *first = engine->first ? engine->first->caller.exec : NULL;

	if (!strcmp(verb, "delete"))
		return engine->started && !engine->over ?
		       pb_fail(err, EBUSY, "the container is running; stop it, or give --force") : 0;
	if (!first || first->ended || session->reason)
		return pb_fail(err, ESHUTDOWN, "container not running");
	if (!strcmp(verb, "start") && engine->first->pid && !first->aborted.code) {
		if (engine_network_start(session->box, err))
			return -err->code;
		engine->started = true;
		exec_started(first);
	}
	return session_record(session, "engine", json_pack("{ss}", "verb", verb), err);
}

static int engine_start(struct call *call, struct pb_error *err)
{
	const char *verb = json_string_value(json_object_get(call->request, "verb")) ?: "";

	if (engine_check_session(call->session, err))
		return -err->code;
	if (!strcmp(verb, "kill"))
		hear_kill(call->session, json_integer_value(json_object_get(call->request, "signal")));
	else if (hear(call->session, verb, err))
		return -err->code;
	call_reply(call, json_object());
	return 0;
}

const struct request request_engine = {
	.name = "engine",
	.while_stopping = true,
	.start = engine_start,
};
