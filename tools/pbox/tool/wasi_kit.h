/* SPDX-License-Identifier: GPL-2.0 */
/* The host's WASI runtime, as a folder that needs nothing of the system that it runs in. */
#ifndef PBOX_TOOL_WASI_KIT_H
#define PBOX_TOOL_WASI_KIT_H

#include <jansson.h>

#include "evidence/format.h"
#include "error.h"

#define WASI_KIT_FORMAT		1
/* In the folder: the runtime under its own name; its libraries; and its loader, if it has one. */
#define WASI_KIT_PROGRAMS	"bin"
#define WASI_KIT_LIBRARIES	"lib"
#define WASI_KIT_LOADER		"ld.so"
#define WASI_KIT_LIST		"runtime.json"

enum wasi_kind { WASI_WASMTIME, WASI_WASMER };

/**
 * struct wasi_kit - one such folder
 * @folder: its path; anyone may read all that is in it, and it never changes
 * @sha256: its name, which is the hash of WASI_KIT_LIST
 * @list: that file: "format", "runtime", "version", and the hash of each of its "files"
 * @kind: which runtime it has
 * @name: of that
 * @has_loader: it is not a static program
 * @recorded: its session's evidence names it
 * @exposed: and the Supervisor has it mounted for containers
 */
struct wasi_kit {
	char *folder;
	char sha256[SHA256_HEX_SIZE];
	json_t *list;
	enum wasi_kind kind;
	const char *name;
	bool has_loader;
	bool recorded;
	bool exposed;
};

/*
 * Finds it in the state folder, or makes it there, which takes as long as to copy the runtime.
 * It does not run the loop.  With no runtime on the host it fails with ENOPKG.
 */
int wasi_kit_open(struct wasi_kit **kit, struct pb_error *err);
/* Opens the one that is at @folder. */
int wasi_kit_read(const char *folder, struct wasi_kit **kit, struct pb_error *err);
/* Takes NULL. */
void wasi_kit_free(struct wasi_kit *kit);

#endif /* PBOX_TOOL_WASI_KIT_H */
