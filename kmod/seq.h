/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Editing what the kernel has shown
 *
 * A place is an offset in a seq_file's buffer, and its count means "nowhere".  A
 * buffer that is full is thrown away, and the file is shown again in a larger one.
 */
#ifndef _PBOX_SEQ_H
#define _PBOX_SEQ_H

#include <linux/seq_file.h>

/* Just past the first @text at or after @from. */
size_t pbox_seq_after(const struct seq_file *m, size_t from, const char *text);
s64 pbox_seq_number(const struct seq_file *m, size_t at);
/* Puts @number in the place of the one at @at, if there is one. */
void pbox_seq_replace(struct seq_file *m, size_t at, s64 number);

#endif /* _PBOX_SEQ_H */
