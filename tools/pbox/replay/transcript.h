/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reading an evidence folder back.  Whoever made it may be hostile, and may still be changing
 * it: what is read is checked again, and no field is taken to exist or to have its type.
 */
#ifndef PBOX_REPLAY_TRANSCRIPT_H
#define PBOX_REPLAY_TRANSCRIPT_H

#include "evidence/verify.h"

/**
 * struct transcript - an open folder
 * @folder: that, or -1
 * @log: its events, or -1.  It is read only by pread(), so a child may share it.
 * @log_size: when it was opened
 * @spool: once it is pinned, the folder for private copies
 * @sealed: it is authentic, and @verified is filled
 * @verified: what it attests
 */
struct transcript {
	int folder, log;
	uint64_t log_size;
	char *spool;
	bool sealed;
	struct verified verified;
};

#define TRANSCRIPT_INIT	{ .folder = -1, .log = -1 }

/**
 * struct mark - where an event is
 * @offset: of its line, which puts events in order
 * @tag: the start of the line's hash
 * @len: of the line; 0 for no event
 * @has_blob: it names one, and so was written only after the last of those bytes had passed
 */
struct mark {
	uint64_t offset, tag;
	uint32_t len;
	bool has_blob;
};

struct marks {
	struct mark *all;
	size_t count;
};

typedef int (*event_fn)(json_t *event, const struct mark *mark, void *arg, struct pb_error *err);

/* As evidence_verify(), but a folder that is unsealed is opened too.  Close it in any case. */
int transcript_open(struct transcript *transcript, const char *path, const struct signers *trusted,
		    struct pb_error *err);
/* A scan finds a change only as it ends.  After this, it reads a checked copy in @spool. */
int transcript_pin(struct transcript *transcript, const char *spool, struct pb_error *err);
void transcript_close(struct transcript *transcript);

/* In these, whole numbers are JSON integers, and a damaged record is EBADMSG. */
int transcript_scan(const struct transcript *transcript, event_fn fn, void *arg,
		    struct pb_error *err);
/* For no event, this gives NULL. */
int transcript_load(const struct transcript *transcript, const struct mark *mark, json_t **event,
		    struct pb_error *err);
/* The "settings" of a sealed folder's config.json. */
int transcript_settings(const struct transcript *transcript, json_t **values, struct pb_error *err);
/* These return a descriptor, of a regular file that no link leads to. */
int transcript_open_file(int folder, const char *name, uint64_t *size, struct pb_error *err);
int transcript_open_blob(const struct transcript *transcript, const char *hash, uint64_t *size,
			 struct pb_error *err);
/* The same, of a checked copy.  It needs a pinned transcript. */
int transcript_pin_blob(const struct transcript *transcript, const char *hash, uint64_t *size,
			struct pb_error *err);

#endif /* PBOX_REPLAY_TRANSCRIPT_H */
