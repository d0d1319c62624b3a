/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One end of a copy: "pbox cp" on the host, or the Supervisor's worker in the
 * sandbox's files.  Both take it that someone hostile changes the files meanwhile.
 */
#ifndef PBOX_COPY_SIDE_H
#define PBOX_COPY_SIDE_H

#include "copy/wire.h"

/**
 * struct side - what an end reads or writes
 * @link: a blocking socket, to the Supervisor
 * @root: the folder that @path and its symlinks cannot leave; -1 on the host
 * @path: what to copy, or where to; with @root, an absolute path
 * @label: comes before @path in a message
 * @stream: stdin or stdout, in the place of the file at @path; or -1
 * @spool: an unnamed file, for a draft that its folder cannot take; or -1
 * @parents: make the folders that lead to @path
 * @one_file: the other end is a stream, so a folder is not to be sent
 * @max_size: the most that the files' sizes may add up to
 * @secrets: resolved paths that are never sent, then NULL; or NULL
 * @skipped: hears of each entry that is left out, by its path from the top; or NULL
 * @arg: for @skipped
 */
struct side {
	int link;
	int root;
	const char *path;
	const char *label;
	int stream;
	int spool;
	bool parents;
	bool one_file;
	uint64_t max_size;
	char *const *secrets;
	void (*skipped)(const char *path, const char *reason, const void *arg);
	const void *arg;
};

#define SIDE_INIT	.root = -1, .label = "", .stream = -1, .spool = -1

/* Each plays its whole part, and has told the Supervisor of any failure. */
int copy_send(const struct side *side, struct pb_error *err);
int copy_receive(const struct side *side, struct pb_error *err);
/* The name of what is sent from @path.  "/", "." and ".." give "": what they hold is copied. */
char *copy_top_name(const char *path);

/* For those two.  An O_PATH descriptor, or -1 and errno. */
int side_open(const struct side *side, const char *path, int flags);
/* "cannot VERB PATH: REASON", where a NULL @reason is the text of @code. */
int side_fail(const struct side *side, const char *verb, const char *below, int code,
	      const char *reason, struct pb_error *err);

/* It lies in proc, sysfs or the like, where reads and writes are orders to the kernel. */
bool is_kernel_file(int fd);

#define KERNEL_FILE	"it is the kernel's, not an ordinary file"
#define SPECIAL_FILE	"it is a FIFO, a socket or a device"

#endif /* PBOX_COPY_SIDE_H */
