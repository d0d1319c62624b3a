/* SPDX-License-Identifier: GPL-2.0 */
/* A tool that is a .wasm file, and so runs under the host's WASI runtime. */
#ifndef PBOX_TOOL_WASI_H
#define PBOX_TOOL_WASI_H

#include "session/exec.h"

/* Where a tool's container has the runtime's folder. */
#define WASI_PATH	"/dev/.wasi"

/* Fills session->wasi and session->wasi_folder, and records the runtime; each only once. */
int wasi_open(struct session *session, struct pb_error *err);
/* Once the exec has its folder: if it is such a tool, fills exec->module and opens the runtime. */
int wasi_prepare(struct exec *exec, struct pb_error *err);
/* Once it is on the record: makes its words and its environment those of the runtime. */
void wasi_wrap(struct exec *exec);

/* The rest is for tiers, and for an exec that has a module.  @root is the tool's. */
int wasi_check_dirs(const struct exec *exec, int root, struct pb_error *err);
/* Returns -1, with the errno that execve() would have for a program. */
int wasi_check_module(const struct exec *exec, int root);

#endif /* PBOX_TOOL_WASI_H */
