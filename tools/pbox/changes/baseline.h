/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Whether the host has changed a path since a session began.
 *
 * A file's ctime tells of its contents, attributes and arrival, and no program
 * can set it.  A folder's says only that something in it came or went.  So the
 * names in each share are listed at the start, with each folder's inode number
 * and attributes.  No file is opened.  A folder that was not listed then can be
 * listed later, for as long as its ctime is from before the start.
 */
#ifndef PBOX_CHANGES_BASELINE_H
#define PBOX_CHANGES_BASELINE_H

#include "changes/journal.h"
#include "session/config.h"

#define BASELINE_FORMAT		1
#define BASELINE_FILE		"baseline.jsonl"
/* For each mount of a share, nearest folders first. */
#define BASELINE_NAMES_MAX	100000
#define BASELINE_FOLDERS_MAX	10000

/**
 * struct baseline - the host at the start
 * @start: when that was, in nanoseconds since 1970
 * @shares: the path_key() of the root of each layer that is a share
 * @folders: from BASELINE_FILE, by path_key()
 * @names: the listings in use, as sets
 * @journal: has what commits have done and, as its known, more for @folders and
 *	the stamps of hard links, whose ctime changes with that of another name
 */
struct baseline {
	uint64_t start;
	json_t *shares, *folders, *names;
	struct journal *journal;
};

int baseline_save(const struct layout *layout, const struct config *config, int dir,
		  struct pb_error *err);
/* Without the file, or the end of it, less is known.  Free @baseline whatever the result. */
int baseline_load(struct baseline *baseline, const struct record *record, struct journal *journal,
		  struct pb_error *err);
void baseline_free(struct baseline *baseline);
bool baseline_is_share(const struct baseline *baseline, size_t layer);

/*
 * Sets @objection to what the host did to @path, below the layer's @root, or to
 * NULL.  Where a folder on the way is missing, ask about that one.  Sets errno.
 */
int baseline_judge(struct baseline *baseline, size_t layer, int root, const char *path,
		   const char **objection);

/* These tell a file from what it may become.  Free the result. */
char *stamp_of(const struct node *node, bool may_be_linked);
bool stamp_is_folder(const char *stamp);
bool stamp_matches(const char *stamp, const struct node *node);

/* Between baseline.c and baseline_judge.c.  Each returns NULL and sets errno. */
char *folder_attributes(const struct node *folder);
/* Its entry in BASELINE_FILE, less the names if there are more than *@room, which it lessens. */
json_t *folder_describe(const struct node *folder, size_t *room, json_t *subfolders);

#endif /* PBOX_CHANGES_BASELINE_H */
