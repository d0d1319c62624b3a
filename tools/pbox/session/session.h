/* SPDX-License-Identifier: GPL-2.0 */
/* A session: one sandbox from its start to its sealed evidence. */
#ifndef PBOX_SESSION_H
#define PBOX_SESSION_H

#include "evidence/evidence.h"
#include "session/config.h"
#include "session/loop.h"
#include "session/record.h"
#include "session/sink.h"
#include "session/tier.h"

/**
 * struct session - what the parts of a session share
 * @loop: the caller's
 * @config: the caller's, finished
 * @notices: where to tell a person what is held, or NULL
 * @tier: how its sandbox starts and stops
 * @box: the tier's own state
 * @record: its folder and summary
 * @key: signs the evidence
 * @evidence: the record being written
 * @flush: writes the events out once the loop has nothing else to do
 * @started: monotonic time
 * @commands: how many have been started
 * @tools: the programs that made the sandbox, for config.json
 * @guarantees: set by the tier when it stops, as are the next two
 * @resource: for resource.json
 * @resource_measured: the figures that the tier should have were read
 * @probing: the guard found probing
 * @tampering: the guard found tampering
 * @failed: something of pbox's own went wrong, so the session must stop
 * @failure: the first such thing
 */
struct session {
	struct loop *loop;
	struct config *config;
	struct sink *notices;
	const struct tier *tier;
	void *box;
	struct record record;
	struct signing_key *key;
	struct evidence *evidence;
	struct event *flush;
	uint64_t started;
	unsigned int commands;
	json_t *tools;
	struct guarantees guarantees;
	json_t *resource;
	bool resource_measured;
	bool probing;
	bool tampering;
	bool failed;
	struct pb_error failure;
};

/* On failure nothing is left behind. */
int session_start(struct loop *loop, struct config *config, struct sink *notices,
		  struct session **session, struct pb_error *err);
/*
 * Ends every process, then seals and signs the evidence.  @reason is recorded.
 * Sends that are still held are cancelled, unless the tier's settle() came first.
 */
int session_stop(struct session *session, const char *reason, struct pb_error *err);
void session_free(struct session *session);
/* Frees a session in which nothing ran, and leaves no trace of it. */
void session_discard(struct session *session);

/* Appends an event, and consumes @fields.  If it cannot, the session fails. */
void session_note(struct session *session, const char *type, json_t *fields);
void session_fail(struct session *session, const struct pb_error *err);
/* A line for the person at the terminal, if there is one.  The text is escaped. */
void session_say(struct session *session, const char *fmt, ...) __printf(2, 3);

#endif /* PBOX_SESSION_H */
