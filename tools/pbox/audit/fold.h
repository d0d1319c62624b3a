/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Text as a model would read it through a disguise: its letters alone, with no case, accent or
 * style, and with look-alikes and digits as the Latin letters that they resemble.
 */
#ifndef PBOX_AUDIT_FOLD_H
#define PBOX_AUDIT_FOLD_H

#include <stdbool.h>
#include <stdint.h>

#include "error.h"

/* What came before a letter. */
#define AFTER_EDGE	0x01	/* a sign, a space or a change of case: a word may end there */
#define AFTER_SPACE	0x02
#define AFTER_STOP	0x04	/* the end of a sentence or of a paragraph */
#define AFTER_JOINT	0x08
#define AFTER_BREAK	0x10
#define AFTER_LEAD_IN	0x20	/* a colon or a question mark */
/* What it was. */
#define WAS_DIGIT	0x40
#define WAS_UNSPACED	0x80	/* of a script that puts no space between words */

#define AT_BOUNDARY	(AFTER_EDGE | AFTER_JOINT)

struct letter {
	uint32_t c;
	uint32_t offset;	/* in the text */
	uint8_t flags;
};

/* After the @count letters comes one more, which is 0, to say how the text ends. */
struct folded {
	struct letter *letters;
	size_t count;
};

/* Before the others.  It may be called again. */
int fold_init(struct pb_error *err);
void fold(struct folded *folded, const char *text, size_t len);
void folded_rot13(struct folded *folded, const char *text);
void folded_reverse(struct folded *folded);
void folded_free(struct folded *folded);

#define __autofolded	__cleanup(folded_free)

/* The first character that hides something from a person, and that no script needs there. */
const char *find_hidden(const char *text, size_t len);

#endif /* PBOX_AUDIT_FOLD_H */
