/* SPDX-License-Identifier: GPL-2.0 */
/* Bytes from a sandbox, made safe to show. */
#ifndef PB_TEXT_H
#define PB_TEXT_H

#include <stdbool.h>
#include <stdio.h>

/* The byte order mark, which editors on Windows put first. */
#define PB_UTF8_MARK	"\xef\xbb\xbf"

bool pb_utf8_valid(const void *data, size_t len);
/* Printable UTF-8, tabs and line ends alone, so that a terminal shows it as it is. */
bool pb_text_plain(const void *data, size_t len);

/*
 * For a terminal, on one line and reversibly: printable UTF-8 stays; backslash,
 * newline, return and tab become \\, \n, \r and \t; each byte of any other
 * control, invisible or direction-changing character, or of invalid UTF-8,
 * becomes \xNN.
 */
void pb_put_escaped(FILE *out, const void *data, size_t len);

/*
 * A JSON string with its quotes, with the same characters written as \uXXXX.
 * Each byte of invalid UTF-8 becomes U+FFFD.
 */
void pb_put_json_string(FILE *out, const void *data, size_t len);
/* The same without the quotes, for a string that comes in pieces. */
void pb_put_json_text(FILE *out, const void *data, size_t len);

#endif /* PB_TEXT_H */
