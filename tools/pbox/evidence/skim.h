/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reading the head of an event without building it.  It knows only plain lines in canonical
 * order, as pbox writes them, and leaves every doubt to jcs_parse(): a line that it takes is
 * one that jcs_parse() takes, with the same three fields.
 */
#ifndef PBOX_EVIDENCE_SKIM_H
#define PBOX_EVIDENCE_SKIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The strings point into the line.  @prev has the length of a hash, and @type is not empty. */
struct event_head {
	int64_t seq;
	const char *prev;
	const char *type;
	size_t type_len;
};

/* @line[@len] must be a newline, which stops every scan. */
bool skim_event(const char *line, size_t len, struct event_head *head);

#endif /* PBOX_EVIDENCE_SKIM_H */
