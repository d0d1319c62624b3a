/* SPDX-License-Identifier: GPL-2.0 */
/* A question for a trusted program of the host, which answers at once. */
#ifndef PBOX_PROGRAM_H
#define PBOX_PROGRAM_H

#include "error.h"

#define PROGRAM_OUTPUT_MAX	(1 << 20)

/*
 * Runs @argv[0] with @env alone, and waits for it without the loop.  @text is what it wrote on
 * both streams, to be freed.  A status other than 0 is ENOEXEC, with the first line of that.
 */
int program_output(const char *const *argv, const char *const *env, char **text,
		   struct pb_error *err);

#endif /* PBOX_PROGRAM_H */
