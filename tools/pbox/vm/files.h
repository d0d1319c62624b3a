/* SPDX-License-Identifier: GPL-2.0 */
/* The disks of a guest, as both ends know them.  Documentation/disks.rst describes them. */
#ifndef PBOX_VM_FILES_H
#define PBOX_VM_FILES_H

#include "session/layout.h"
#include "vm/vm.h"

/* Each is the disk's label, and with ".img" its file.  The sandbox can read them. */
#define DISK_IMAGE		"root"
#define DISK_DATA		"data"
#define DISK_WASI		"opt"
#define DISK_CHANGES		"var"

/* Where the guest mounts each that is read-only, by its label. */
#define DISKS_INSIDE		"/media"
/* On those: the image or the runtime; each share, at its path inside; and --harness. */
#define DISK_TREE		"files"
#define DISK_HARNESS		"agent"

/* Of a cached disk. */
#define DISK_FORMAT		1
#define DISK_CHANGES_DEFAULT	(64ULL << 30)
/* Of what a disk is filled with; holes are not counted. */
#define DISK_DATA_MAX		(64ULL << 30)
#define DISK_ENTRIES_MAX	4000000
#define DISK_DEPTH_MAX		512

/**
 * struct vm_files - vm->files
 * @image: the session's
 * @mkfs: makes the disks
 * @layout: with the host's paths.  A writable share is an overlay too.
 * @writable: the layers of those
 * @stage: in the Supervisor's own mount namespace, or -1
 */
struct vm_files {
	struct image image;
	char *mkfs;
	struct layout layout;
	bool writable[LAYOUT_LAYERS_MAX];
	int stage;
};

/* Has the guest write its upper layers to @socket, which this takes.  Returns the stream. */
int vm_files_pour(struct vm *vm, int socket, struct pb_error *err);

static inline uint64_t disks_changes_size(const struct vm *vm)
{
	return vm->session->config->disk ?: DISK_CHANGES_DEFAULT;
}

/* These put a disk in VM_FOLDER, and add it to the machine. */
int disks_add_image(struct vm *vm, struct pb_error *err);
/* This adds none if there is neither a share nor --harness. */
int disks_add_data(struct vm *vm, struct pb_error *err);
/* And this, if the host has no WASI runtime. */
int disks_add_wasi(struct vm *vm, struct pb_error *err);
int disks_add_changes(struct vm *vm, struct pb_error *err);
/* Takes their files from VM_FOLDER. */
void disks_remove(struct vm *vm);

/* Makes @path a read-only file system with what the folder @source holds, mounts included. */
int disk_fill(struct loop *loop, const char *mkfs, const char *path, const char *label,
	      const char *source, struct pb_error *err);

#endif /* PBOX_VM_FILES_H */
