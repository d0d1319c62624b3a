// SPDX-License-Identifier: GPL-2.0
/* The requests "stop" and "status". */
#include <string.h>

#include "control/call.h"
#include "session/alloc.h"
#include "session/exec.h"

/* So much of a command's words is shown; its event has them all. */
#define WORDS_SHOWN_MAX	1024

static void stop_sealed(struct call *call, const struct pb_error *failure)
{
	json_t *reply = json_pack("{sb}", "exits", call->session->detached);

	if (failure)
		xjson_set(reply, "failure", protocol_error(failure));
	call_reply(call, reply);
}

static int stop_start(struct call *call, struct pb_error *err)
{
	session_wind_up(call->session, "stopped");
	call->lingers = true;
	call->sealed = stop_sealed;
	return 0;
}

const struct request request_stop = { .name = "stop", .while_stopping = true, .start = stop_start };

static json_t *describe_exec(const struct exec *exec)
{
	json_t *words = json_array();
	size_t room = WORDS_SHOWN_MAX;

	for (char *const *word = exec->request.argv; *word && room; word++) {
		size_t len = strnlen(*word, room);

		xjson_append(words, evidence_text(*word, len));
		room -= len + (len < room);
	}
	return json_pack("{si,so,sI,so}", "command", exec->number,
			 "started", evidence_time(exec->created),
			 "uid", (json_int_t)exec->user.uid, "argv", words);
}

static int status_start(struct call *call, struct pb_error *err)
{
	struct session *session = call->session;
	json_t *status = record_to_json(&session->record), *running = json_array();

	for (struct exec *exec = LIST_FIRST(&session->execs); exec; exec = LIST_NEXT(exec, link)) {
		/* One that is still being prepared has no number or user. */
		if (exec->number)
			must(json_array_insert_new(running, 0, describe_exec(exec)) ? NULL : exec);
	}
	xjson_set(status, "commands", json_integer(session->commands));
	xjson_set(status, "running", running);
	xjson_set(status, "background_streams", json_integer(session->nr_background));
	if (session->reason)
		xjson_set(status, "stopping", json_true());
	else if (session->tier->describe)
		session->tier->describe(session, status);
	call_reply(call, status);
	return 0;
}

const struct request request_status = {
	.name = "status",
	.while_stopping = true,
	.start = status_start,
};
