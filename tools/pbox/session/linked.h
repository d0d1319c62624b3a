/* SPDX-License-Identifier: GPL-2.0 */
/* What a program of the host needs in order to run elsewhere. */
#ifndef PBOX_LINKED_H
#define PBOX_LINKED_H

#include "error.h"

/*
 * The loader and the shared libraries of @program, for strings_free(): sorted, ended by NULL,
 * and none for a static program.  Each path is as the loader names it, so it may be a symlink
 * or hold "..", and its last part is the name that is asked for.  What the program opens by
 * dlopen() is not there.  This runs the loader that @program names, so it must be trusted.
 */
int linked_files(const char *program, char ***paths, struct pb_error *err);
/* The path of its loader, to be freed; NULL for a static program. */
int linked_loader(const char *program, char **loader, struct pb_error *err);

#endif /* PBOX_LINKED_H */
