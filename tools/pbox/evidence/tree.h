/* SPDX-License-Identifier: GPL-2.0 */
/* Files of any name and depth in an evidence folder that is being written. */
#ifndef PBOX_EVIDENCE_TREE_H
#define PBOX_EVIDENCE_TREE_H

#include "evidence/evidence.h"

/* Stores the rest of @from as @path, and makes the folders that lead there. */
int evidence_put_file(struct evidence *ev, const char *path, int from, struct pb_error *err);
/* Call it before sealing, which by itself saves the files but not those folders. */
int evidence_sync_tree(struct evidence *ev, struct pb_error *err);

/* Both stay @ev's: the folder, and each file written so far with its hash. */
int evidence_folder(const struct evidence *ev);
json_t *evidence_files(const struct evidence *ev);

#endif /* PBOX_EVIDENCE_TREE_H */
