/* SPDX-License-Identifier: GPL-2.0 */
/* A tool that is a .wasm file, and so runs under the host's WASI runtime. */
#ifndef PBOX_TOOL_WASI_H
#define PBOX_TOOL_WASI_H

#include "session/exec.h"

/* Whether it is such a tool.  For any other, the next two do nothing. */
bool wasi_wanted(const struct exec *exec);
/* Where the evidence is kept: fills session->wasi, if that is NULL, and records it once. */
int wasi_prepare(struct exec *exec, struct pb_error *err);
/* For the tier that starts it: fills exec->module, and makes the command the runtime's. */
void wasi_wrap(struct exec *exec);
void wasi_close(struct session *session);

/* Adds session->wasi to a container's OCI configuration. */
int wasi_hand_in(struct session *session, json_t *spec, struct pb_error *err);
/* These are for an exec that has a module.  @root is the tool's. */
int wasi_check_dirs(const struct exec *exec, int root, struct pb_error *err);
/* Returns -1, with the errno that execve() would have for a program. */
int wasi_check_module(const struct exec *exec, int root);

#endif /* PBOX_TOOL_WASI_H */
