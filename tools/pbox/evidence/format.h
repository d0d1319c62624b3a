/* SPDX-License-Identifier: GPL-2.0 */
/* The names and limits of an evidence folder.  The writer keeps to what the reader accepts. */
#ifndef PBOX_EVIDENCE_FORMAT_H
#define PBOX_EVIDENCE_FORMAT_H

#include <stdbool.h>

#define EVIDENCE_FORMAT		1

#define EVIDENCE_SESSION	"session.json"
#define EVIDENCE_ATTESTATION	"attestation.json"
#define EVIDENCE_MANIFEST	"manifest.json"
#define EVIDENCE_GUARANTEES	"guarantees.json"
#define EVIDENCE_EVENTS		"events.jsonl"
#define EVIDENCE_CONFIG		"config.json"
#define EVIDENCE_BLOBS		"blobs"
#define EVIDENCE_BUNDLE		"bundle.json"

/* What joins a session's name to the hash of its manifest. */
#define EVIDENCE_ID_MARK	"+sha256:"

/* The "prev" of the first event. */
#define EVIDENCE_NO_PREV	"0000000000000000000000000000000000000000000000000000000000000000"

#define SHA256_HEX_SIZE		65		/* with the NUL */

#define EVIDENCE_MAX_LINE	(4 << 20)	/* bytes of an event, less the newline */
#define EVIDENCE_MAX_DOCUMENT	(64 << 10)	/* session, attestation and guarantees */
#define EVIDENCE_MAX_MANIFEST	(128 << 20)
#define EVIDENCE_MAX_FILES	500000
#define EVIDENCE_MAX_PATH	255		/* bytes of a path in the manifest */
#define EVIDENCE_MAX_PATH_DEPTH	8
#define EVIDENCE_MAX_BYTES	(1ULL << 40)	/* of all the files together */

/* Whether a manifest may name @path: plain, below the folder, and no part of the seal. */
bool evidence_path_listable(const char *path);

#endif /* PBOX_EVIDENCE_FORMAT_H */
