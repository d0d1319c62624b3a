// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "session/config.h"
#include "session/config_syntax.h"

#define NO_BREAK_SPACE	"\xc2\xa0"

static bool starts(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

size_t syntax_line_at(const char *text, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset; i++)
		line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
	return line;
}

/* These join a line to the next, so that libyaml fails only further on. */
static const char *slip_after_key(const char *line)
{
	for (const struct setting *setting = settings; setting->name; setting++) {
		const char *rest = starts(line, setting->name) ? line + strlen(setting->name) : "";

		if (starts(rest, ":" NO_BREAK_SPACE))
			return "a no-break space follows the colon; type a plain one";
		if (*rest == ':' && !strchr(" \t\r\n", rest[1]))
			return "no space follows the colon; write KEY: VALUE";
		if (rest[strspn(rest, " ")] == '=')
			return "'=' follows the key; write KEY: VALUE";
	}
	return NULL;
}

static const char *slip_in_margin(const char *line)
{
	line += strspn(line, " ");
	if (*line == '\t')
		return "it is indented with a tab; use spaces";
	if (starts(line, NO_BREAK_SPACE))
		return "it is indented with no-break spaces; type plain ones";
	return starts(line, "```") ? "it has a code fence; remove that" : NULL;
}

static const char *find_slip(const char *text, size_t *line)
{
	for (size_t at = 1; *text && at <= *line; at++) {
		const char *slip = slip_after_key(text) ?: at == *line ? slip_in_margin(text) : NULL;

		if (slip) {
			*line = at;
			return slip;
		}
		text += strcspn(text, "\r\n");
		text += starts(text, "\r\n") ? 2 : !!*text;
	}
	return NULL;
}

int syntax_explain(const yaml_parser_t *parser, const char *text, size_t *line,
		   struct pb_error *err)
{
	const char *problem = parser->problem ?: "out of memory", *slip;
	size_t begun = parser->context_mark.line + 1;

	if (parser->error == YAML_READER_ERROR) {
		*line = syntax_line_at(text, parser->problem_offset);
		return pb_fail_usage(err, "not valid YAML: %s; save it as plain text in UTF-8",
				     problem);
	}
	*line = parser->problem_mark.line + 1;
	slip = find_slip(text, line);
	if (slip || !parser->context || begun == *line)
		return pb_fail_usage(err, "not valid YAML: %s", slip ?: problem);
	return pb_fail_usage(err, "not valid YAML: %s, %s from line %zu", problem, parser->context,
			     begun);
}
