/* SPDX-License-Identifier: GPL-2.0 */
/* A session: one sandbox from its start to its sealed evidence. */
#ifndef PBOX_SESSION_H
#define PBOX_SESSION_H

#include "evidence/evidence.h"
#include "session/config.h"
#include "session/fields.h"
#include "session/inside.h"
#include "session/loop.h"
#include "session/record.h"
#include "session/sink.h"
#include "session/tier.h"
#include "tool/jitter.h"

/**
 * struct session - what the parts of a session share
 * @loop: the caller's
 * @config: the caller's, finished
 * @detached: its Supervisor is there for it alone, and ends with it
 * @jitter: delays the end of each tool
 * @notices: where to tell people what is held
 * @tier: how its sandbox starts and stops
 * @box: the tier's own state
 * @engine: if a container engine makes the sandbox, what it asks for; the caller's.  Else NULL.
 * @inside: in the guest of Tier 3, what stands for the host's parts; else NULL
 * @record: its folder and summary
 * @key: signs the evidence
 * @evidence: the record being written
 * @flush: writes the events out once the loop has nothing else to do
 * @started: monotonic time
 * @defaults: a command's settings where none is given; the tier may fill them
 * @commands: how many have been started
 * @execs: those that run, the newest first
 * @nr_execs: how many
 * @background: streams of those that have ended, which their children hold open
 * @nr_background: how many
 * @copies: how many have been begun
 * @door: where its Harness asks for tools, or NULL
 * @tool_caller: takes each connection that comes there
 * @calls: those that are served, or NULL
 * @wasi: the runtime of .wasm tools, once one is needed; or NULL
 * @forwards: the ports that lead in, or NULL
 * @pause: with --pause-on-hold, what stops the sandbox; or NULL
 * @cgroup: the folder of all its processes, which the tier owns; or -1
 * @init_pid: a process in its network namespace, if it has one of its own; or 0
 * @read_devices: if set, gives the /proc/net/dev that counts its bytes, in the place of that
 * @physical: its energy meters
 * @conditions: what watches the host, or NULL
 * @harness: the configuration of --harness, or NULL
 * @notes: what its Harness has reported, or NULL
 * @tasks: and what follows from that, or NULL
 * @identity: the hashes of what it measures
 * @tools: the programs that made the sandbox, for config.json
 * @guarantees: set by the tier when it stops, as are the next two
 * @resource: for resource.json
 * @resource_measured: the figures that the tier should have were read
 * @probing: the guard found probing
 * @tampering: the guard found tampering
 * @forwarded: once the forwards are closed, whether they had a connection
 * @changes_recorded: the evidence has its final changes, or says which it lacks
 * @unreplayable: why its record is not enough to run it again, as texts
 * @replay_of: the session whose record it runs again, or NULL; not the session's to free
 * @reason: once it is to stop, why
 * @failed: something of pbox's own went wrong, so the session must stop
 * @failure: the first such thing
 */
struct session {
	struct loop *loop;
	struct config *config;
	struct jitter jitter;
	LIST_HEAD(, sink) notices;
	const struct tier *tier;
	void *box;
	struct engine *engine;
	const struct inside *inside;
	struct record record;
	struct signing_key *key;
	struct evidence *evidence;
	struct event *flush;
	uint64_t started;
	struct exec_config defaults;
	LIST_HEAD(, exec) execs;
	unsigned int commands;
	unsigned int nr_execs;
	LIST_HEAD(, relay) background;
	unsigned int nr_background;
	unsigned int copies;
	struct door *door;
	void (*tool_caller)(struct session *session, int fd);
	struct calls *calls;
	struct wasi_kit *wasi;
	struct forwards *forwards;
	struct pause *pause;
	int cgroup;
	pid_t init_pid;
	char *(*read_devices)(const struct session *session);
	struct physical *physical;
	struct conditions *conditions;
	struct harness *harness;
	struct notes *notes;
	struct tasks *tasks;
	struct identity *identity;
	json_t *tools;
	struct guarantees guarantees;
	json_t *resource;
	bool detached;
	bool resource_measured;
	bool probing;
	bool tampering;
	bool forwarded;
	bool changes_recorded;
	json_t *unreplayable;
	const char *replay_of;
	const char *reason;
	bool failed;
	struct pb_error failure;
};

/* On failure nothing is left behind.  @notices may be NULL. */
int session_start(struct loop *loop, struct config *config, struct sink *notices,
		  struct session **session, struct pb_error *err);
int session_start_for(struct engine *engine, struct loop *loop, struct config *config,
		      struct session **session, struct pb_error *err);
/* Asks whoever runs the loop to stop the session.  The first @reason is recorded. */
void session_wind_up(struct session *session, const char *reason);
/* Fails with what a command is told that is cut short, or refused, for that reason. */
int session_why_ended(const struct session *session, struct pb_error *err);
/*
 * For a session with no exec: ends every process, then seals and signs the evidence.
 * Sends that are still held are cancelled, unless the tier's settle() came first.
 */
int session_stop(struct session *session, struct pb_error *err);
void session_free(struct session *session);
/* Frees a session in which nothing ran, and leaves no trace of it. */
void session_discard(struct session *session);

/* Appends an event, and consumes @fields.  If it cannot, the session fails. */
void session_note(struct session *session, const char *type, json_t *fields);
/* The same, and quicker.  @fields may not be used again. */
void session_note_fields(struct session *session, const char *type, struct fields *fields);
/* As the first, written out at once: for what may not happen, or be reported, unless it is there. */
int session_record(struct session *session, const char *type, json_t *fields, struct pb_error *err);
void session_fail(struct session *session, const struct pb_error *err);
/* Its record lacks something that a replay needs.  @why is copied, and kept once. */
void session_unreplayable(struct session *session, const char *why);
/* Fails as the session first did, if it has. */
int session_check(const struct session *session, struct pb_error *err);
/* Gives @sink the session's notices, until the second call or the session's end. */
void session_notify(struct session *session, struct sink *sink);
void session_unnotify(struct sink *sink);
/* A notice for @sink alone, if it gets any. */
void session_tell(struct sink *sink, const char *text);
/* A line for each person at a terminal.  The text is escaped. */
void session_say(struct session *session, const char *fmt, ...) __printf(2, 3);

#endif /* PBOX_SESSION_H */
