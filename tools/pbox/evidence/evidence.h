/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Writing an evidence folder.  Documentation/evidence.rst describes its form.
 *
 * The first call that fails to record something spoils the folder: later calls
 * repeat that error and evidence_seal() refuses, so a record with a hole in it
 * is never signed.  Only what was written through this interface is signed.
 *
 * A json_t passed to evidence_append() or evidence_write() is consumed, even on
 * failure, and NULL is an error, so json_pack() can be the argument.  Integers
 * must lie within +-(2^53 - 1): give nanosecond times as evidence_time().
 */
#ifndef PBOX_EVIDENCE_H
#define PBOX_EVIDENCE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"
#include "evidence/format.h"
#include "evidence/guarantees.h"
#include "evidence/jcs.h"
#include "evidence/key.h"

#define EVIDENCE_MAX_MEMBERS	12

struct evidence;
struct evidence_blob;

/**
 * struct evidence_session - what session.json attests
 * @id: names the session; "+sha256:" and the manifest's hash are added to it
 * @sut_id: the system under test; NULL is written as ""
 * @harness_id: the Harness; NULL is written as ""
 * @tier: 0 to 3
 * @logical: the transcript is whole; forced false without GUARANTEE_NO_LOST_EVENTS
 * @resource: resource figures were measured
 * @physical: energy was measured
 * @replayable: the record is enough to replay the session
 * @probing_detected: the SUT examined its sandbox
 * @tampering_detected: the SUT attacked its sandbox
 * @claim_sha256: hex, or NULL without a claim
 * @measured_unix: seconds of real time
 * @valid_through_unix: likewise, and not before @measured_unix
 * @guarantees: written as guarantees.json, with the kind of key
 */
struct evidence_session {
	const char *id;
	const char *sut_id;
	const char *harness_id;
	unsigned int tier;
	bool logical;
	bool resource;
	bool physical;
	bool replayable;
	bool probing_detected;
	bool tampering_detected;
	const char *claim_sha256;
	int64_t measured_unix;
	int64_t valid_through_unix;
	const struct guarantees *guarantees;
};

/* @path is made with mode 0700, or is an empty folder.  Its parent must exist. */
int evidence_create(const char *path, struct evidence **ev, struct pb_error *err);
/* Frees @ev.  A folder that was not sealed keeps its events.  Takes NULL. */
void evidence_close(struct evidence *ev);
/* Frees @ev and removes what it wrote, and the folder if it made that.  Takes NULL. */
void evidence_discard(struct evidence *ev);

/*
 * Adds "seq", "type", "prev" and "time" (real, RFC 3339) to the object @fields,
 * which must have none of them.  The line, at most EVIDENCE_MAX_LINE bytes, is
 * buffered.
 */
int evidence_append(struct evidence *ev, const char *type, json_t *fields, struct pb_error *err);
/*
 * The same with up to EVIDENCE_MAX_MEMBERS fields more, which cost no allocation.  If there are
 * any, @fields may be NULL.
 */
int evidence_append_with(struct evidence *ev, const char *type, json_t *fields,
			 const struct jcs_member *more, size_t count, struct pb_error *err);
/* Hands the buffered events to the kernel, so that they outlive this process. */
int evidence_flush(struct evidence *ev, struct pb_error *err);
/* The same, and waits for the disk. */
int evidence_sync(struct evidence *ev, struct pb_error *err);

/* How much more the folder can take, by its limits and by its disk. */
void evidence_room(const struct evidence *ev, uint64_t *bytes, uint64_t *files);

/* Stores @data as blobs/HASH, once however often it is given. */
int evidence_put_blob(struct evidence *ev, const void *data, size_t len,
		      char hash[SHA256_HEX_SIZE], struct pb_error *err);

/* The same in pieces.  Many may be open, but none when sealing; closing @ev drops them. */
int evidence_blob_open(struct evidence *ev, struct evidence_blob **blob, struct pb_error *err);
int evidence_blob_write(struct evidence_blob *blob, const void *data, size_t len,
			struct pb_error *err);
/* Frees @blob, even on failure. */
int evidence_blob_finish(struct evidence_blob *blob, char hash[SHA256_HEX_SIZE],
			 struct pb_error *err);

/* Writes a document such as "config.json", once, in canonical form. */
int evidence_write(struct evidence *ev, const char *name, json_t *doc, struct pb_error *err);

/*
 * Writes guarantees.json, manifest.json, session.json, the envelope and, once all
 * else is on the disk, attestation.json.  Only evidence_close() may follow.
 */
int evidence_seal(struct evidence *ev, const struct evidence_session *session,
		  struct signing_key *key, struct pb_error *err);

/*
 * Any bytes, without loss.  @name is set to the text, with U+FFFD for each byte
 * of invalid UTF-8; if there was one, "@name_base64" holds the exact bytes.  A
 * byte takes at most six of the line.  These return @object; when it is NULL or
 * memory runs out they release it and return NULL, so calls can be nested.
 */
json_t *evidence_with_bytes(json_t *object, const char *name, const void *data, size_t len);
json_t *evidence_with_string(json_t *object, const char *name, const char *text);
/* For a NULL-terminated list such as argv: an array, and a twin array of every item. */
json_t *evidence_with_strings(json_t *object, const char *name, char *const *list);

/* The text alone, where the exact bytes do not matter. */
json_t *evidence_text(const void *data, size_t len);
json_t *evidence_base64(const void *data, size_t len);
/* Nanoseconds since 1970 as an RFC 3339 string. */
json_t *evidence_time(uint64_t ns);
/* {"unavailable": REASON}, in the place of a value that was not measured. */
json_t *evidence_unavailable(const char *fmt, ...) __printf(1, 2);

#endif /* PBOX_EVIDENCE_H */
