/* SPDX-License-Identifier: GPL-2.0 */
/* Small files of text as editors and shells save them.  No copy of the text is left behind. */
#ifndef PBOX_TEXT_FILE_H
#define PBOX_TEXT_FILE_H

#include <sys/types.h>

/*
 * The rest of @fd with a NUL added.  A byte-order mark is dropped, and UTF-16 that has one
 * becomes UTF-8.  Returns the length, or -1 with errno: EFBIG if it does not fit, and EILSEQ
 * for bad UTF-16, where @text is left with what came before the fault.
 */
ssize_t text_file_read(int fd, char *text, size_t size);
/* The same without the white space around it, for a file that holds one value. */
ssize_t text_file_read_value(int fd, char *text, size_t size);

#endif /* PBOX_TEXT_FILE_H */
