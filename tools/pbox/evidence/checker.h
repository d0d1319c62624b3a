/* SPDX-License-Identifier: GPL-2.0 */
/* The steps of verifying a folder, for a caller that has work to do between them. */
#ifndef PBOX_EVIDENCE_CHECKER_H
#define PBOX_EVIDENCE_CHECKER_H

#include "evidence/chain.h"
#include "evidence/verify.h"

/**
 * struct checker - one folder under examination
 * @folder: not owned
 * @trusted: who may have signed it; NULL or empty for anyone
 * @result: filled step by step
 * @err: for every step
 * @outer: if the folder lies in another that lists its files too, the checker of that
 * @prefix: with @outer, the folder's path there
 * @chain: follows the log, for a caller that listens to it; or NULL
 * @enter: if set, is offered each folder below @folder.  It returns 1 if it has checked all in
 *	it, and 0 to have that done as usual.
 * @unseen: path to hash, for the files still to be found
 * @bytes: in the files so far
 * @chunk: a buffer, shared with the checkers inside this one
 */
struct checker {
	int folder;
	const struct signers *trusted;
	struct verified *result;
	struct pb_error *err;
	struct checker *outer;
	const char *prefix;
	struct chain *chain;
	int (*enter)(struct checker *c, int folder, const char *path);

	json_t *unseen;
	uint64_t bytes;
	char *chunk;
};

/* The signatures and the manifest; then every file.  They fail as evidence_verify() does. */
int checker_seal(struct checker *c);
int checker_contents(struct checker *c);
void checker_release(struct checker *c);

/* The hash of the file that is still to be found at @path, or NULL. */
const char *checker_listed(const struct checker *c, const char *path);

/* These read the file @name of the folder @at, which must have @hash.  No message names it. */
int checker_load(struct checker *c, int at, const char *name, size_t limit, const char *hash,
		 struct jcs_text *text);
/* Ahead of checker_contents(), which will count it. */
int checker_peek(struct checker *c, int at, const char *name, size_t limit, const char *hash,
		 struct jcs_text *text);
/* For a file of any size, which is fed to @chain if there is one. */
int checker_stream(struct checker *c, int at, const char *name, const char *hash,
		   struct chain *chain);

/* The file at @path has been found, and has @hash.  Tells the outer checker. */
int checker_found(struct checker *c, const char *path, const char *hash);
/*
 * Loads a part of the seal, which only an outer checker has listed, and reports it found.  @hash,
 * from the file @source, may be NULL.
 */
int checker_load_seal(struct checker *c, const char *name, size_t limit, const char *hash,
		      const char *source, struct jcs_text *text);

#endif /* PBOX_EVIDENCE_CHECKER_H */
