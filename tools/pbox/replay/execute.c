// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "control/server.h"
#include "evidence/digest.h"
#include "replay/answers.h"
#include "replay/execute.h"
#include "session/alloc.h"

static int note_origin(struct session *session, const struct verified *origin,
		       struct pb_error *err)
{
	char signer[2 * KEY_PUBLIC_SIZE + 1];

	session->replay_of = origin->attested.session.id;
	hex_encode(signer, origin->signer, KEY_PUBLIC_SIZE);
	return session_record(session, "replay",
			      json_pack("{ss,ss,ss}", "of", session->replay_of,
					"public_key_hex", signer, "answers", "recorded"), err);
}

/* Whatever ran is sealed, even if the replay then fails. */
static int run(struct session *session, struct server *server, const struct index *index,
	       const struct pace *pace, struct execution *execution, struct pb_error *err)
{
	int ret = drive(session, index, pace, &execution->stuck, err), unsealed;
	struct pb_error failure;

	if (session->loop->signals) {
		session_wind_up(session, "interrupted");
		ret = ret ?: pb_fail(err, EINTR, "the replay was interrupted");
	} else if (!ret && session->reason && !strcmp(session->reason, "died")) {
		session_why_ended(session, &execution->stuck);
	} else if (!ret && session->reason) {
		ret = session_why_ended(session, err);
	}
	server_drain(server);
	session_wind_up(session, "finished");
	session->tier->settle(session, FOREVER);
	unsealed = session_stop(session, &failure);
	server_close(server, unsealed ? &failure : NULL);
	return ret ?: session_check(session, err);
}

static int supervise(struct loop *loop, struct sink *notices, struct config *config,
		     const struct index *index, const struct pace *pace,
		     struct execution *execution, struct pb_error *err)
{
	__cleanup(answers_free) struct recorded_answers answers = {};
	struct session *session = NULL;
	struct server *server = NULL;
	int ret;

	config->answers = &answers.answers;
	ret = answers_init(&answers, index, err) ?:
	      session_start(loop, config, notices, &session, err) ?:
	      note_origin(session, &index->transcript->verified, err) ?:
	      server_open(session, &server, err);
	if (ret && session)
		session_discard(session);
	if (!ret) {
		answers.folder = session->record.path;
		execution->name = xstrdup(session->record.name);
		execution->evidence = xstrdup(session->record.evidence);
		memcpy(execution->signer, key_public(session->key), KEY_PUBLIC_SIZE);
		record_reserve(&session->record);
		ret = run(session, server, index, pace, execution, err);
		session_free(session);
	}
	config->answers = NULL;
	return ret;
}

int execute(struct config *config, const struct index *index, const struct pace *pace,
	    bool notices, struct execution *execution, struct pb_error *err)
{
	__cleanup(loop_free) struct loop loop = {};
	__cleanup(sink_close) struct sink errors = {};

	return loop_init(&loop, err) ?:
	       (notices ? sink_open(&errors, &loop, STDERR_FILENO, err) : 0) ?:
	       supervise(&loop, notices ? &errors : NULL, config, index, pace, execution, err);
}

void execution_free(struct execution *execution)
{
	free(execution->name);
	free(execution->evidence);
}
