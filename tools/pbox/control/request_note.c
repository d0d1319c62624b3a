// SPDX-License-Identifier: GPL-2.0
/* The request "note": a pipe of notes from a Harness that runs outside. */
#include "control/call.h"
#include "session/alloc.h"
#include "telemetry/notes.h"

/* The client hears of so many refused lines, and then only their number. */
#define REFUSALS_TOLD	16

struct note_call {
	struct note_stream stream;
	struct call *call;
	uint64_t refusals;
	bool cut;
};

static void on_refusal(struct note_stream *stream, const struct pb_error *why)
{
	struct note_call *note = container_of(stream, struct note_call, stream);

	if (note->refusals++ < REFUSALS_TOLD)
		call_send(note->call, protocol_error(why));
}

/* The reply acknowledges the notes, so they reach the disk first. */
static void on_end(struct note_stream *stream)
{
	__autofree struct note_call *note = container_of(stream, struct note_call, stream);
	struct session *session = stream->session;
	struct pb_error err;

	if (evidence_sync(session->evidence, &err))
		session_fail(session, &err);
	if (session_check(session, &err) || (note->cut && session_why_ended(session, &err)))
		call_fail(note->call, &err);
	else
		call_reply(note->call, json_pack("{sI,sI}", "recorded", (json_int_t)stream->recorded,
						 "refused", (json_int_t)note->refusals));
}

static void note_cancel(struct call *call, enum call_cut why)
{
	struct note_call *note = call->state;

	note->cut = true;
	note_stream_end(&note->stream);
}

static int note_start(struct call *call, struct pb_error *err)
{
	struct note_call *note = xnew(struct note_call);

	note->call = call;
	note->stream.refused = on_refusal;
	note->stream.ended = on_end;
	if (note_stream_open(&note->stream, call->session, call->fds[0], err)) {
		free(note);
		return -err->code;
	}
	call->fds[0] = -1;
	call->state = note;
	call->cancel = note_cancel;
	return 0;
}

const struct request request_note = { .name = "note", .nr_fds = 1, .start = note_start };
