/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A bundle as read from its sessions.  Making one and verifying one work out the same figures
 * from this, so each must depend on the signed bytes alone.  See Documentation/bundles.rst.
 */
#ifndef PBOX_BUNDLE_H
#define PBOX_BUNDLE_H

#include "evidence/checker.h"

#define BUNDLE_FORMAT		1

#define BUNDLE_SESSIONS		"sessions"
#define BUNDLE_ATTACHMENTS	"attachments"
#define BUNDLE_PLAN		"plan.txt"

#define BUNDLE_MAX_SESSIONS	10000
#define BUNDLE_MAX_TASKS	50000		/* attempts, and likewise names in the plan */
#define BUNDLE_MAX_ATTACHMENTS	1000
#define BUNDLE_MAX_NAME		256		/* bytes of a task's name, or of an outcome */
#define BUNDLE_MAX_SCORE	1024		/* bytes of a score that bundle.json repeats */
/* Of all the scores.  The rest of bundle.json may have 800,000 of JCS_MAX_ITEMS. */
#define BUNDLE_MAX_SCORE_ITEMS	200000
#define BUNDLE_MAX_DOCUMENT	(64 << 20)	/* the plan, bundle.json, and what they rest on */

#define OUTCOME_SUCCESS		"success"
#define OUTCOME_UNKNOWN		"unknown"

/**
 * struct bundled - one session of a bundle
 * @path: of its folder, from the top of the bundle
 * @sealed: it is authentic, and @verified is filled; otherwise nothing here can be trusted
 * @verified: what it attests
 * @id: its id without the manifest's hash, or NULL if it never got to record one
 * @started: the time of its first event, or NULL
 * @tampering: it attests tampering, or is unsealed and its log tells of some
 * @shared: others used the hardware whose energy it read
 * @serves: the task of which it is only a part, or NULL
 * @attempts: its rows of "tasks", without "session" and "attempt", and with each score as a text
 */
struct bundled {
	char *path;
	bool sealed;
	struct verified verified;
	char *id;
	char *started;
	bool tampering;
	bool shared;
	char *serves;
	json_t *attempts;
};

/**
 * struct bundle - zeroed, it is empty
 * @sessions: in the order of their start, after bundle_settle()
 * @count: how many
 * @attempts: in all of them
 * @plan: each planned name to its line, in order; or NULL without a plan
 * @plan_sha256: of that file
 * @attachments: path to hash
 */
struct bundle {
	struct bundled **sessions;
	size_t count;
	size_t attempts;
	json_t *plan;
	char plan_sha256[SHA256_HEX_SIZE];
	json_t *attachments;
};

void bundle_release(struct bundle *bundle);

/* Takes the plan and the attachments that @outer, the bundle's checker, has listed. */
int bundle_read_extras(struct bundle *bundle, struct checker *outer);
/*
 * Verifies the session at @path, open as @folder, and adds it.  Returns as @outer->enter does.  A
 * message starts with the path, in the bundle, of the file at fault.
 */
int bundle_read_session(struct bundle *bundle, struct checker *outer, int folder, const char *path);
/* Orders the sessions.  Fails with EBADMSG if one is there twice, or none is sealed. */
int bundle_settle(struct bundle *bundle, struct pb_error *err);

/* bundle.json. */
json_t *bundle_tally(const struct bundle *bundle);

/*
 * The most that the bundle may attest, but for its id.  @claim is its own, or NULL to take the
 * sessions'; if one of them attests another, this fails with EBADMSG.  The strings are borrowed.
 */
int bundle_weakest(const struct bundle *bundle, const char *claim, struct evidence_session *session,
		   struct guarantees *guarantees, struct pb_error *err);
/* Those of "sut", "harness", "claim" and "signer" in which the sealed sessions differ. */
json_t *bundle_mixed(const struct bundle *bundle);

/* @names gets each name of the plan in @text, to its line.  Fails with EBADMSG. */
int bundle_parse_plan(const char *text, size_t len, json_t **names, struct pb_error *err);

#endif /* PBOX_BUNDLE_H */
