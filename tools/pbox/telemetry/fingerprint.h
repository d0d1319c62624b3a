/* SPDX-License-Identifier: GPL-2.0 */
/* The hash of a file or folder of the host's, such as a model's weights. */
#ifndef PBOX_TELEMETRY_FINGERPRINT_H
#define PBOX_TELEMETRY_FINGERPRINT_H

#include "evidence/digest.h"
#include "session/loop.h"

#define FINGERPRINT_ENTRIES_MAX	100000
#define FINGERPRINT_DEPTH_MAX	32

/**
 * struct fingerprint - what was found
 * @path: absolute, for the owner to free; NULL if nothing was taken
 * @sha256: A file's own.  A folder's is that of "HASH  PATH\0" for each file below it,
 *	in the order of the paths' bytes.  Symlinks are followed.
 * @stamp: of the same files' inodes and change times
 */
struct fingerprint {
	char *path;
	char sha256[SHA256_HEX_SIZE];
	char stamp[SHA256_HEX_SIZE];
};

/* This may take minutes, so a signal to @loop ends it. */
int fingerprint_take(const char *path, struct loop *loop, struct fingerprint *print,
		     struct pb_error *err);
/* By the stamp, so nothing is read again. */
bool fingerprint_holds(const struct fingerprint *print);

#endif /* PBOX_TELEMETRY_FINGERPRINT_H */
