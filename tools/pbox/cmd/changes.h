/* SPDX-License-Identifier: GPL-2.0 */
/* What diff, export and commit share. */
#ifndef PBOX_CMD_CHANGES_H
#define PBOX_CMD_CHANGES_H

#include "changes/changes.h"
#include "cmd/cmd.h"

/* A change as diff lists it.  NULL is ENOMEM, as for cmd_put_json(). */
json_t *change_to_json(enum change_kind kind, mode_t type, const char *path);
void change_put_line(enum change_kind kind, const char *path);
/* To stderr: "pbox: WHAT PATH: WHY". */
void change_remark(const char *what, const char *path, const char *why);
/* An omission_fn, whose argument is the exit status. */
void change_omitted(const char *path, const char *reason, bool fault, void *status);
/* Says so, if the changes of @layer went straight to the host. */
void change_explain_writable(const struct changes *changes, size_t layer);
/* A path inside the sandbox, as the user gave it.  Free @path. */
int change_parse_path(const char *text, char **path, struct pb_error *err);

#endif /* PBOX_CMD_CHANGES_H */
