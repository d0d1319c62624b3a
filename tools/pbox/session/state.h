/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state folder: $PBOX_STATE, else /var/lib/pbox for root, and for others
 * $XDG_STATE_HOME/pbox or ~/.local/state/pbox.  No sandbox sees it.
 */
#ifndef PBOX_STATE_H
#define PBOX_STATE_H

#include "error.h"

#define STATE_DEFAULT	"/var/lib/pbox"

#define STATE_SESSIONS	"sessions"
#define STATE_EVIDENCE	"evidence"
#define STATE_KEYS	"keys"
#define STATE_RUNTIME	"runtime"
#define STATE_HIDDEN	"hidden"
#define STATE_IMAGES	"images"
#define STATE_NETWORKS	"networks"
#define STATE_WASI	"wasi"
#define STATE_KITS	"kits"

/* The absolute path of @part, or for NULL of the whole.  It need not exist.  Free it. */
int state_path(const char *part, char **path, struct pb_error *err);
/* The same, made if it is missing, for its owner alone, and with symlinks resolved. */
int state_make(const char *part, char **path, struct pb_error *err);

/* Remembers a key, secret or evidence folder that lies elsewhere, for as long as it is there. */
int state_hide(const char *path, struct pb_error *err);
/* For a folder that was to hold evidence, and never did. */
void state_unhide(const char *path);
/* What no sandbox may see: the state folder and those, then NULL.  Free each, and the list. */
int state_secrets(char ***paths, struct pb_error *err);

#endif /* PBOX_STATE_H */
