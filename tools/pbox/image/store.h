/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The store: STATE_IMAGES in the state folder.
 *
 *   index.json	every image and name.  Replacing it is what adds or removes an image.
 *   layers/ID	a layer, by its chain id: whole from the moment that it has this name
 *   disks/HEX.N	an image as a disk of Tier 3, in format N; a cache, whole like a layer
 *   drafts/	imports under way, and layers on their way out
 *
 * Reading the index needs no lock.  Changing it needs an exclusive flock on the store, and
 * pinning an image a shared one.  An import holds a shared flock on layers/, where nothing is
 * removed without an exclusive one; that is never waited for, so the order does not matter.
 * A draft with no flock on it is a leftover.
 */
#ifndef PBOX_IMAGE_STORE_H
#define PBOX_IMAGE_STORE_H

#include <jansson.h>

#include "session/leftovers.h"

#define STORE_FORMAT	1
#define STORE_INDEX	"index.json"
#define STORE_LAYERS	"layers"
#define STORE_DRAFTS	"drafts"
#define STORE_DISKS	"disks"
/* A disk that no session has had for so many seconds is swept. */
#define STORE_DISK_AGE	(7 * 24 * 3600)

/**
 * struct store - the store, open
 * @path: its folder
 * @dir: the same, or -1 if nothing was ever imported
 * @images: from the index: each digest, to "description", "ids", "size" and "imported"
 * @names: likewise: each name, to a digest
 */
struct store {
	char *path;
	int dir;
	json_t *images;
	json_t *names;
};

#define STORE_INIT	{ .dir = -1 }

int store_make(struct pb_error *err);
/* Takes the flock @lock, unless that is 0, and reads the index.  Close it whatever the result. */
int store_open(struct store *store, int lock, struct pb_error *err);
int store_save(const struct store *store, struct pb_error *err);
void store_close(struct store *store);

/* Both results are keys of the store's objects.  @name is NULL if @reference is a digest. */
int store_find(const struct store *store, const char *reference, const char **digest,
	       const char **name, struct pb_error *err);
/* A new array, in byte order. */
json_t *store_names_of(const struct store *store, const char *digest);

/* Makes a draft and returns it, locked.  Free @path. */
int store_draft(const struct store *store, char **path, struct pb_error *err);
/* Clears leftovers, and the layers and disks of no image.  Hold no lock.  @report may be NULL. */
void store_sweep(leftover_fn report, void *arg);

/*
 * Drops a name, and with its last name or by its digest the image, which no session may pin.
 * @consent, unless NULL, may refuse that too.  Its layers wait for a sweep.
 * @removed gets "digest", "names" (those dropped) and "removed" (the image went too).
 */
int store_remove(const char *reference,
		 int (*consent)(const char *digest, void *arg, struct pb_error *err), void *arg,
		 json_t **removed, struct pb_error *err);
/* Each session that has a pin, to its digest, or to null if it cannot be read. */
int store_pins(json_t **pins, struct pb_error *err);
/* "digest", and "name" or null. */
int store_read_pin(int session, json_t **pin, struct pb_error *err);

#endif /* PBOX_IMAGE_STORE_H */
