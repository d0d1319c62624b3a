/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The files of a folder that was verified, and may have changed since.  Each is hashed as it is
 * read, against the manifest that the signature names.  A difference fails with EBADMSG.
 */
#ifndef PBOX_REPORT_SEALED_H
#define PBOX_REPORT_SEALED_H

#include <jansson.h>

#include "error.h"

#define SEALED_DOCUMENT_MAX	(32 << 20)

/**
 * struct sealed - a folder, or a session within a bundle's
 * @folder: the outermost, or -1
 * @files: its manifest's
 * @prefix: the path of the session in it, or ""
 */
struct sealed {
	int folder;
	json_t *files;
	const char *prefix;
};

#define SEALED_INIT	{ .folder = -1, .prefix = "" }

int sealed_open(struct sealed *sealed, const char *path, const char *manifest_sha256,
		struct pb_error *err);
void sealed_close(struct sealed *sealed);

bool sealed_has(const struct sealed *sealed, const char *name);
/* @data is NULL if the manifest has no such file, or it has more than @max bytes.  Free it. */
int sealed_read(const struct sealed *sealed, const char *name, size_t max, char **data,
		size_t *len, struct pb_error *err);
/* Always an object: {"unavailable": REASON} if the file is absent, too large or malformed. */
int sealed_document(const struct sealed *sealed, const char *name, json_t **doc,
		    struct pb_error *err);
/* A change is found only at the end, so keep nothing that @fn made if this fails. */
int sealed_events(const struct sealed *sealed, void (*fn)(const json_t *event, void *arg),
		  void *arg, struct pb_error *err);

#endif /* PBOX_REPORT_SEALED_H */
