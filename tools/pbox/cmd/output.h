/* SPDX-License-Identifier: GPL-2.0 */
/* The file that a command makes.  It appears whole or not at all, and is its owner's alone. */
#ifndef PBOX_CMD_OUTPUT_H
#define PBOX_CMD_OUTPUT_H

#include "error.h"

/**
 * struct output - a file, or "-" for standard output
 * @path: as it was given
 * @fd: open for writing, or -1
 * @draft: the name that it has until it is whole, or NULL
 */
struct output {
	const char *path;
	int fd;
	char *draft;
};

/* A terminal is refused, as no place for @what. */
int output_open(struct output *output, const char *what, struct pb_error *err);
int output_finish(struct output *output, struct pb_error *err);
void output_free(struct output *output);
/* By another name than "-" too. */
bool output_shares_stdout(const struct output *output);

#endif /* PBOX_CMD_OUTPUT_H */
