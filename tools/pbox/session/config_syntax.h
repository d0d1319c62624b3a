/* SPDX-License-Identifier: GPL-2.0 */
/* Where a configuration file is not YAML, and why, in its author's terms. */
#ifndef PBOX_CONFIG_SYNTAX_H
#define PBOX_CONFIG_SYNTAX_H

#include <yaml.h>

#include "error.h"

/* The line, from 1, of the byte at @offset. */
size_t syntax_line_at(const char *text, size_t offset);
/* For a @parser that has failed on @text, which is UTF-8 and ends in a NUL. */
int syntax_explain(const yaml_parser_t *parser, const char *text, size_t *line,
		   struct pb_error *err);

#endif /* PBOX_CONFIG_SYNTAX_H */
